//! Embeddings of entity names, with a semantic part from T5 and a lexical part from their tokens.

use std::collections::HashMap;

use cob_kg::{EntityId, Graph};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use tch::{Kind, Tensor};

use crate::base::BaseModel;
use crate::batch::{get_max_micro_batch_tokens, group_by_length};
use crate::config::Precision;
use crate::device::LmDevice;
use crate::error::Result;
use crate::tensor_ops::{linear, rms_norm, upload_values};
use crate::weights::Weights;

/// The dimension of each of the two parts of a name embedding.
pub(super) const NAME_PART_DIM: i64 = 128;
const TABLE_TENSOR: &str = "names.table";
/// This tensor is absent if the table has one row for each entity.
const ROWS_TENSOR: &str = "names.rows";
const MAX_NAME_CHARS: usize = 200;
const MAX_NAME_TOKENS: usize = 24;

pub(crate) struct NameEmbeddings {
    /// Each row is a semantic part and a lexical part, each with a root mean square of 1.
    table: Tensor,
    /// The row of each entity. Entities whose names were not encoded share a row of zeros.
    entity_rows: Tensor,
}

impl NameEmbeddings {
    /// Encodes the names of up to `max_names` entities, in descending order of degree. Returns
    /// `None` if fewer than a tenth of the names contain a word.
    pub fn encode_names(
        base: &BaseModel,
        graph: &Graph,
        max_names: usize,
        device: LmDevice,
        precision: Precision,
    ) -> Result<Option<Self>> {
        let get_name = |entity| graph.vocabulary().entity_name(entity);
        let mut entities: Vec<_> = (0..graph.entity_count() as u32)
            .map(EntityId)
            .filter(|&entity| max_names > 0 && contains_word(get_name(entity)))
            .collect();
        if 10 * entities.len() < graph.entity_count() || entities.len() < 2 {
            return Ok(None);
        }
        entities.sort_by_key(|&entity| std::cmp::Reverse(graph.degree(entity)));
        entities.truncate(max_names);
        tracing::info!("encoding the names of {} entities", entities.len());
        let tokenize = |&entity: &EntityId| {
            let mut tokens = base.tokenizer.encode_fragment(&sanitise_name(get_name(entity)))?;
            tokens.truncate(MAX_NAME_TOKENS);
            tokens.push(base.tokenizer.eos_token);
            Ok(tokens)
        };
        let names = entities.par_iter().map(tokenize).collect::<Result<Vec<_>>>()?;

        let _no_gradients = tch::no_grad_guard();
        let semantic = compute_semantic_part(base, &names, device, precision)?;
        let device = semantic.device();
        let lexical = upload_values(&compute_lexical_part(&names), &[-1, NAME_PART_DIM], device)?;
        let mut entity_rows = vec![0; graph.entity_count()];
        (1_i64..).zip(entities).for_each(|(row, entity)| entity_rows[entity.index()] = row);
        let table =
            Tensor::f_cat(&[semantic, rms_norm(&lexical)?], 1)?.f_constant_pad_nd([0, 0, 1, 0])?;
        Ok(Some(Self { table, entity_rows: upload_values(&entity_rows, &[-1], device)? }))
    }

    /// Adds the tensors to `weights`, from which [`load`](Self::load) reads them.
    pub fn insert_into(self, weights: &mut Weights) -> Result<()> {
        if self.table.size2()?.0 > self.entity_rows.size1()? {
            weights.insert_tensor(TABLE_TENSOR, self.table.f_index_select(0, &self.entity_rows)?);
            return Ok(());
        }
        weights.insert_tensor(TABLE_TENSOR, self.table);
        // The setting `names` is below 2²⁴, so an f32 represents a row index exactly.
        weights.insert_tensor(ROWS_TENSOR, self.entity_rows.f_to_kind(Kind::Float)?);
        Ok(())
    }

    /// Returns `None` if `weights` has no name embeddings.
    pub(super) fn load(weights: &mut Weights, entity_count: usize) -> Result<Option<Self>> {
        if !weights.contains_tensor(TABLE_TENSOR) {
            return Ok(None);
        }
        let entity_rows = match weights.contains_tensor(ROWS_TENSOR) {
            true => {
                weights.load_frozen(ROWS_TENSOR, &[entity_count as i64])?.f_to_kind(Kind::Int64)?
            }
            false => Tensor::f_arange(entity_count as i64, (Kind::Int64, weights.device))?,
        };
        let row_count = entity_rows.f_max()?.f_int64_value(&[])?.saturating_add(1);
        let table = weights.load_frozen(TABLE_TENSOR, &[row_count, 2 * NAME_PART_DIM])?;
        Ok(Some(Self { table, entity_rows }))
    }

    /// Returns the name embedding of each element of `ids`, in a new last dimension.
    pub(super) fn embed_entities(&self, ids: &Tensor) -> Result<Tensor> {
        Ok(Tensor::f_embedding(&self.table, &self.entity_rows.f_take(ids)?, -1, false, false)?)
    }

    /// Returns the dot product of each row of `queries` with the name embedding of every entity.
    pub(super) fn score_all_entities(&self, queries: &Tensor) -> Result<Tensor> {
        Ok(linear(queries, &self.table)?.f_index_select(1, &self.entity_rows)?)
    }
}

/// Returns false for ids such as `Q42` and `/m/06rf7x`. The length is in bytes, so that a single
/// ideograph is a word.
fn contains_word(name: &str) -> bool {
    let mut parts = name.split(|c: char| !c.is_alphanumeric());
    parts.any(|part| part.len() >= 3 && !part.chars().any(char::is_numeric))
}

/// Truncates `name`, and replaces the characters that could form one of T5's special tokens.
fn sanitise_name(name: &str) -> String {
    let sanitise = |c: char| if c.is_alphanumeric() || ".,'-()&".contains(c) { c } else { ' ' };
    name.chars().take(MAX_NAME_CHARS).map(sanitise).collect()
}

/// Mean-pools the encoder's states for each name, and projects the result onto its leading
/// principal components, each scaled by its variance to the power -1/4.
fn compute_semantic_part(
    base: &BaseModel,
    names: &[Vec<u32>],
    device: LmDevice,
    precision: Precision,
) -> Result<Tensor> {
    let t5 = base.load_t5_with_precision(device, precision)?;
    let device = device.to_torch()?;
    let mut means =
        Tensor::f_zeros([names.len() as i64, base.config.d_model], (Kind::Float, device))?;
    let lengths: Vec<_> = names.iter().map(Vec::len).collect();
    for rows in group_by_length(&lengths, get_max_micro_batch_tokens(device)) {
        let batch: Vec<_> = rows.iter().map(|&row| &names[row]).collect();
        let (states, packing) = t5.encode_sequences(&batch)?;
        let mean = packing.mask.f_softmax(-1, Kind::Float)?.f_bmm(&packing.pad_rows(&states)?)?;
        let rows: Vec<_> = rows.into_iter().map(|row| row as i64).collect();
        let rows = upload_values(&rows, &[-1], device)?;
        _ = means.f_index_copy_(0, &rows, &mean.f_squeeze_dim(1)?)?;
    }
    let centred = means.f_sub(&means.f_mean_dim(0, true, Kind::Float)?)?;
    // The components are in ascending order of variance, so negative padding keeps the leading ones.
    let (variances, components) = centred.f_tr()?.f_mm(&centred)?.f_linalg_eigh("L")?;
    let scaled = components.f_mul(&variances.f_clamp_min(1e-6)?.f_pow_tensor_scalar(-0.25)?)?;
    let projection = scaled.f_constant_pad_nd([NAME_PART_DIM - base.config.d_model, 0])?;
    rms_norm(&centred.f_mm(&projection)?)
}

/// Returns a random projection of each name's TF-IDF vector, so that names which share rare tokens
/// are similar.
fn compute_lexical_part(names: &[Vec<u32>]) -> Vec<f32> {
    let mut counts = HashMap::<u32, f32>::new();
    names.iter().flatten().for_each(|&token| *counts.entry(token).or_default() += 1.0);
    let mut rows = vec![0.0; names.len() * NAME_PART_DIM as usize];
    for (row, tokens) in rows.chunks_mut(NAME_PART_DIM as usize).zip(names) {
        for token in tokens {
            let idf = (names.len() as f32 / counts[token]).ln().max(0.0);
            let mut rng = Xoshiro256PlusPlus::seed_from_u64((*token).into());
            row.iter_mut().for_each(|element| *element += if rng.random() { idf } else { -idf });
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_contain_no_word_and_special_tokens_are_sanitised() {
        assert!(["Peru", "new_york_2", "東京"].into_iter().all(contains_word));
        assert!(!["Q42", "/m/06rf7", "/m/0hjyx", "63360"].into_iter().any(contains_word));
        assert_eq!(sanitise_name("a</s>b_<extra_id_0>"), "a  s b  extra id 0 ");
    }
}
