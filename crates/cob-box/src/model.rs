//! The parameters of a model, and its operators on single boxes.

use cob_compute::{Boxes, Device, Matrix};
use cob_kg::{EntityId, Hop, Unsupported};
use ndarray::{Array2, CowArray, Ix2, aview1};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::config::BoxConfig;
use crate::error::{BoxError, Result, check_size};
use crate::geometry::Region;
use crate::intersection::IntersectionNetworks;

/// A box embedding model: an embedding for each entity and each directed relation, and the
/// intersection networks.
///
/// ```
/// use cob_box::compute::Device;
/// use cob_box::kg::{EntityId, Hop};
/// use cob_box::{BoxConfig, BoxModel};
///
/// let model = BoxModel::random(10, 2, &BoxConfig::default(), &Device::cpu())?;
/// let left = model.project(&model.anchor(EntityId(0))?, Hop::from_index(0))?;
/// let right = model.project(&model.anchor(EntityId(1))?, Hop::from_index(1))?;
/// let both = model.intersect(&[left.clone(), right])?;
/// assert!(both.offset().sum() <= left.offset().sum());
/// # Ok::<(), cob_box::BoxError>(())
/// ```
#[derive(Debug)]
pub struct BoxModel {
    pub(crate) device: Device,
    pub(crate) scoring: ScoringParameters,
    pub(crate) entity_table: Matrix,
    /// One row for each hop with its translation, scaling and offset growth, in the layout that
    /// [`Device::project`] expects.
    pub(crate) relation_table: Matrix,
    pub(crate) networks: IntersectionNetworks,
}

/// The settings of [`BoxConfig`] that inference needs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ScoringParameters {
    pub alpha: f32,
    pub stretch: f32,
    pub margin: f32,
    pub scale: f32,
}

impl BoxModel {
    /// Creates an untrained model, initialized from `config.seed`. `hop_count` is twice the number
    /// of relations.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Setting`] if `config` is invalid, and [`BoxError::Compute`] if the
    /// device cannot allocate the parameters.
    pub fn random(
        entity_count: usize,
        hop_count: usize,
        config: &BoxConfig,
        device: &Device,
    ) -> Result<Self> {
        config.validate()?;
        let BoxConfig { dim, alpha, stretch, margin, scale, init, .. } = *config;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(config.seed);
        let mut uniform = |rows, cols, bound: &dyn Fn(usize) -> f32| {
            let bounds: Vec<f32> = (0..cols).map(bound).collect();
            device.fill_matrix(rows, cols, |values| {
                for row in values.chunks_mut(cols) {
                    for (value, bound) in row.iter_mut().zip(&bounds) {
                        *value = bound * (2.0 * rng.random::<f32>() - 1.0);
                    }
                }
                Ok::<_, BoxError>(())
            })
        };
        Ok(Self {
            device: device.clone(),
            scoring: ScoringParameters { alpha, stretch, margin, scale },
            entity_table: uniform(entity_count, dim, &|_| init)?,
            relation_table: uniform(hop_count, 3 * dim, &|col| {
                if col / dim == 1 { 0.0 } else { init }
            })?,
            networks: IntersectionNetworks::from_fn(dim, config.hidden, |name, (rows, cols)| {
                let glorot = (6.0 / (rows + cols) as f32).sqrt();
                uniform(rows, cols, &|_| if name.ends_with("bias") { 0.0 } else { glorot })
            })?,
        })
    }

    /// The device that holds the parameters.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of embedding dimensions.
    pub fn dim(&self) -> usize {
        self.entity_table.cols()
    }

    /// The number of entities.
    pub fn entity_count(&self) -> usize {
        self.entity_table.rows()
    }

    /// The number of directed relations, which is twice the number of relations.
    pub fn hop_count(&self) -> usize {
        self.relation_table.rows()
    }

    /// The `alpha` for which [`Region::distance`] equals this model's distance.
    pub fn alpha(&self) -> f32 {
        self.scoring.alpha
    }

    /// Converts an entity's `distance` from a query's box to the log-odds that it is an answer.
    pub fn logit(&self, distance: f32) -> f32 {
        self.scoring.margin - self.scoring.scale * distance
    }

    /// Returns the entity embeddings, one in each row.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Compute`] if the copy from the device fails.
    pub fn entity_embeddings(&self) -> Result<CowArray<'_, f32, Ix2>> {
        to_array(&self.entity_table)
    }

    /// Returns the relation embeddings. Row [`Hop::index`] holds the hop's translation, scaling and
    /// offset growth, concatenated.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Compute`] if the copy from the device fails.
    pub fn relation_embeddings(&self) -> Result<Array2<f32>> {
        Ok(to_array(&self.relation_table)?.into_owned())
    }

    /// Returns the box with zero offsets at the embedding of `entity`.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Unsupported`] if `entity` is out of range.
    pub fn anchor(&self, entity: EntityId) -> Result<Region> {
        self.check_entity(entity)?;
        Region::point(
            self.device.gather_rows(&self.entity_table, &[entity.0])?.values()?.to_vec().into(),
        )
    }

    /// Projects `region` along `hop`. No offset of the result is smaller than that of `region`.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Unsupported`] if `hop` is out of range, and [`BoxError::Size`] if the
    /// dimension of `region` differs from the model's.
    pub fn project(&self, region: &Region, hop: Hop) -> Result<Region> {
        self.check_hop(hop)?;
        let boxes = self.to_device_boxes(std::slice::from_ref(region))?;
        let rows = [hop.index() as u32];
        let projected =
            self.device.project_boxes(&boxes, &self.relation_table, &rows, self.scoring.stretch)?;
        Ok(to_regions(&projected)?.remove(0))
    }

    /// Intersects `branches` (equations 5 to 7). The result is no larger than any branch, its
    /// centre lies within the range of their centres, and it does not depend on their order.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if `branches` is empty or a dimension differs from the model's.
    pub fn intersect(&self, branches: &[Region]) -> Result<Region> {
        check_size("or more boxes", branches.len().max(1), branches.len())?;
        let groups = vec![0, branches.len() as u32];
        let (merged, _) =
            self.networks.intersect(&self.device, self.to_device_boxes(branches)?, groups)?;
        Ok(to_regions(&merged)?.remove(0))
    }

    pub(crate) fn to_device_boxes(&self, regions: &[Region]) -> Result<Boxes> {
        let mut centres = Vec::new();
        let mut offsets = Vec::new();
        for region in regions {
            check_size("dimensions", self.dim(), region.dim())?;
            centres.extend(region.centre());
            offsets.extend(region.offset());
        }
        let matrix = |values: &[f32]| self.device.matrix(regions.len(), self.dim(), values);
        Ok(Boxes { centres: matrix(&centres)?, offsets: matrix(&offsets)? })
    }

    fn check_entity(&self, entity: EntityId) -> std::result::Result<(), Unsupported> {
        cob_kg::Query::Entity(entity).check_ids(self.entity_count(), self.hop_count())
    }

    fn check_hop(&self, hop: Hop) -> std::result::Result<(), Unsupported> {
        cob_kg::Query::Any.project(hop).check_ids(self.entity_count(), self.hop_count())
    }
}

/// Converts `matrix` to an array, without copying if it is in host memory.
pub(crate) fn to_array(matrix: &Matrix) -> Result<CowArray<'_, f32, Ix2>> {
    let flat = match matrix.values()? {
        std::borrow::Cow::Borrowed(values) => CowArray::from(aview1(values)),
        std::borrow::Cow::Owned(values) => CowArray::from(ndarray::Array1::from(values)),
    };
    Ok(flat.into_shape_with_order(matrix.shape()).expect("a matrix has rows × cols values"))
}

pub(crate) fn to_regions(boxes: &Boxes) -> Result<Vec<Region>> {
    let centres = to_array(&boxes.centres)?;
    let offsets = to_array(&boxes.offsets)?;
    let rows = centres.outer_iter().zip(offsets.outer_iter());
    rows.map(|(centre, offset)| Region::new(centre.to_owned(), offset.to_owned())).collect()
}
