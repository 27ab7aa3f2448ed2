//! The box embeddings, normalised for use as network inputs.

use std::sync::Arc;

use cob_box::BoxModel;
use cob_kg::{Graph, Query};
use tch::{Device, Kind, Tensor};

use crate::error::{LmError, Result};
use crate::packing::Packing;
use crate::relaxation::list_relaxed_parts;
use crate::tensor_ops::{rms_norm, upload_matrix, upload_values};

/// The features of each entity and relation. Every row has a root mean square of 1.
pub(crate) struct BoxFeatures {
    pub boxes: Arc<BoxModel>,
    /// One row for each entity.
    pub entities: Tensor,
    /// One row for each directed relation.
    pub relations: Tensor,
    /// The mean entity embedding, which is subtracted from entities and from box centres.
    entity_mean: Tensor,
    /// A hash of the embeddings, which identifies the box model.
    pub fingerprint: u64,
}

/// The chains of boxes for a batch of queries.
pub(crate) struct ChainBatch {
    /// H_C of equation 14, padded. The boxes of a negated subquery have negative offsets.
    pub boxes: Tensor,
    /// The additive mask for the padding of `boxes`.
    pub mask: Tensor,
    /// The centre of each query's last box. For a union, it is the mean over the branches.
    pub answer_centres: Tensor,
}

impl BoxFeatures {
    pub fn new(boxes: Arc<BoxModel>, device: Device) -> Result<Self> {
        let entities = boxes.entity_embeddings().map_err(LmError::from_engine)?;
        let relations = boxes.relation_embeddings().map_err(LmError::from_engine)?;
        // FNV-1a over 32-bit values.
        let fingerprint =
            entities.iter().chain(&relations).fold(0xcbf2_9ce4_8422_2325, |hash: u64, value| {
                (hash ^ u64::from(value.to_bits())).wrapping_mul(0x0100_0000_01b3)
            });
        let entities = upload_matrix(entities.view(), device)?;
        let relations = upload_matrix(relations.view(), device)?;
        let entity_mean = entities.f_mean_dim(0, true, Kind::Float)?;
        // The columns of `relations` have different scales, so each is standardised separately.
        let relations = relations.f_sub(&relations.f_mean_dim(0, true, Kind::Float)?)?;
        Ok(Self {
            entities: rms_norm(&entities.f_sub(&entity_mean)?)?,
            relations: rms_norm(&rms_norm(&relations.f_tr()?)?.f_tr()?)?,
            entity_mean,
            boxes,
            fingerprint,
        })
    }

    pub fn box_dim(&self) -> i64 {
        self.boxes.dim() as i64
    }

    pub fn device(&self) -> Device {
        self.entity_mean.device()
    }

    /// Fails unless `graph` has the entity and relation counts of the box model.
    pub fn validate_graph(&self, graph: &Graph) -> Result<()> {
        let entity_count = self.boxes.entity_count();
        let relation_count = self.boxes.hop_count() / 2;
        if graph.entity_count() == entity_count && graph.relation_count() == relation_count {
            return Ok(());
        }
        Err(LmError::Input(format!(
            "the graph has {} entities and {} relations, but the box model has {entity_count} \
             and {relation_count}",
            graph.entity_count(),
            graph.relation_count()
        )))
    }

    pub fn embed_chains(&self, queries: &[&Query]) -> Result<ChainBatch> {
        let device = self.device();
        let dim = self.box_dim();
        let parts: Vec<_> = queries.iter().map(|query| list_relaxed_parts(query)).collect();
        let relaxed: Vec<_> = parts.iter().flatten().map(|part| &part.query).collect();
        let mut chains = self.boxes.chains(&relaxed).map_err(LmError::from_engine)?.into_iter();
        let mut boxes = Vec::new();
        // For each box: the sign of its offset, and 1 if it is an answer box or else 0.
        let mut flags = Vec::new();
        let mut lengths = Vec::new();
        for query_parts in &parts {
            let start = flags.len();
            for (part, chain) in query_parts.iter().zip(&mut chains) {
                let steps = chain.links.iter().map(|link| link.step);
                let last_step = steps.clone().max().filter(|_| !part.is_negated);
                let sign = if part.is_negated { -1.0 } else { 1.0 };
                flags.extend(steps.map(|step| [sign, f32::from(Some(step) == last_step)]));
                boxes.extend(chain.to_matrix());
            }
            if query_parts.is_empty() {
                flags.push([0.0; 2]);
                boxes.resize(boxes.len() + 2 * dim as usize, 0.0);
            }
            lengths.push(flags.len() - start);
        }
        let packing = Packing::new(&lengths, device)?;
        let boxes = packing.pad_rows(&upload_values(&boxes, &[-1, 2 * dim], device)?)?;
        let flags = packing.pad_rows(&upload_values(flags.as_flattened(), &[-1, 2], device)?)?;
        let centres = rms_norm(&boxes.f_narrow(2, 0, dim)?.f_sub(&self.entity_mean)?)?;
        let offsets = rms_norm(&boxes.f_narrow(2, dim, dim)?)?.f_mul(&flags.f_narrow(2, 0, 1)?)?;
        let is_answer =
            flags.f_narrow(2, 1, 1)?.f_transpose(1, 2)?.f_mul(&packing.mask.f_eq(0.0)?)?;
        Ok(ChainBatch {
            answer_centres: rms_norm(&is_answer.f_bmm(&centres)?.f_squeeze_dim(1)?)?,
            boxes: Tensor::f_cat(&[centres, offsets], 2)?,
            mask: packing.mask,
        })
    }
}
