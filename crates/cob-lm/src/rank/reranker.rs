//! The feature reranker: an MLP that corrects each candidate's prior logit from graph features. It
//! does not depend on T5.

use ndarray::{Array2, Array3, Array4, s};
use tch::{Device, Kind, Tensor};

use super::names::{NAME_PART_DIM, NameEmbeddings};
use super::shortlist::{BRANCH_FEATURE_COUNT, CANDIDATE_FEATURE_COUNT, Shortlist};
use crate::error::Result;
use crate::packing::MASKED;
use crate::tensor_ops::{linear, upload_values};
use crate::weights::{Init, Weights};

const WIDTH: i64 = 32;
/// The loss clamps the prior's logits to this magnitude.
const MAX_PRIOR_LOGIT: f32 = 30.0;

/// A padded batch of shortlists.
pub(super) struct CandidateBatch {
    /// `[queries, candidates]`
    pub entities: Tensor,
    /// The prior's logits, with padding masked.
    pub prior_logits: Tensor,
    /// `[queries, 1, candidates, CANDIDATE_FEATURE_COUNT]`
    candidate_features: Tensor,
    /// `[queries, branches, candidates, BRANCH_FEATURE_COUNT]`
    branch_features: Tensor,
    /// `[queries, branches, 3]`: whether the branch exists, the index of its last hop plus one, and
    /// the most probable source entity of that hop.
    last_hops: Tensor,
}

impl CandidateBatch {
    pub fn new(shortlists: &[&Shortlist], device: Device) -> Result<Self> {
        let max_candidates =
            shortlists.iter().map(|shortlist| shortlist.candidates.len()).max().unwrap_or(0).max(2);
        let query_count = shortlists.len();
        let max_branches =
            shortlists.iter().map(|shortlist| shortlist.last_hops.len()).max().unwrap_or(1);
        let mut entities = Array2::zeros((query_count, max_candidates));
        let mut prior = Array2::from_elem((query_count, max_candidates), MASKED);
        let mut candidate_features =
            Array4::zeros((query_count, 1, max_candidates, CANDIDATE_FEATURE_COUNT));
        let mut branch_features =
            Array4::zeros((query_count, max_branches, max_candidates, BRANCH_FEATURE_COUNT));
        let mut last_hops = Array3::zeros((query_count, max_branches, 3));
        for (row, shortlist) in shortlists.iter().enumerate() {
            let length = shortlist.candidates.len();
            let branches = shortlist.last_hops.len();
            for (index, &(entity, logit)) in shortlist.candidates.iter().enumerate() {
                entities[[row, index]] = entity.index() as i64;
                prior[[row, index]] = logit.clamp(-MAX_PRIOR_LOGIT, MAX_PRIOR_LOGIT);
            }
            candidate_features
                .slice_mut(s![row, 0, ..length, ..])
                .assign(&shortlist.candidate_features);
            branch_features
                .slice_mut(s![row, ..branches, ..length, ..])
                .assign(&shortlist.branch_features);
            for (branch, end) in shortlist.last_hops.iter().enumerate() {
                let (hop, source) =
                    end.map_or((0, 0), |(hop, source)| (hop.index() + 1, source.index()));
                last_hops.slice_mut(s![row, branch, ..]).assign(&ndarray::arr1(&[
                    1,
                    hop as i64,
                    source as i64,
                ]));
            }
        }
        Ok(Self {
            entities: upload_array(entities, device)?,
            prior_logits: upload_array(prior, device)?,
            candidate_features: upload_array::<f32, _>(candidate_features, device)?,
            branch_features: upload_array::<f32, _>(branch_features, device)?,
            last_hops: upload_array(last_hops, device)?,
        })
    }
}

fn upload_array<T: tch::kind::Element, D: ndarray::Dimension>(
    array: ndarray::Array<T, D>,
    device: Device,
) -> Result<Tensor> {
    let shape: Vec<_> = array.shape().iter().map(|&size| size as i64).collect();
    upload_values(&array.into_raw_vec_and_offset().0, &shape, device)
}

/// A DeepSets network: two layers are applied to each branch and summed over the branches, and two
/// more layers follow. Its initial output is zero.
///
/// It is trained with T5 by libtorch's autograd, and so does not use `cob_compute::Mlp`.
pub(super) struct FeatureReranker {
    branch_projection: Tensor,
    /// The projections of the candidate features in the first and the second layer.
    candidate_projections: [Tensor; 2],
    /// A bias for each last hop. Row 0 is for a branch that does not end in a hop.
    hop_biases: Tensor,
    /// The weights of the semantic and lexical similarity of the names at the two endpoints of that hop.
    name_projection: Option<Tensor>,
    branch_output: Tensor,
    hidden_projection: Tensor,
    biases: Tensor,
    output_projection: Tensor,
}

impl FeatureReranker {
    pub fn load(weights: &mut Weights, hop_count: usize, has_names: bool) -> Result<Self> {
        let mut load_matrix =
            |name: &str, shape, init| weights.load_or_init(&format!("judge.{name}"), shape, init);
        Ok(Self {
            branch_projection: load_matrix(
                "by_branch",
                [WIDTH, BRANCH_FEATURE_COUNT as i64],
                Init::SmallUniform,
            )?,
            candidate_projections: [
                load_matrix("own.0", [WIDTH, CANDIDATE_FEATURE_COUNT as i64], Init::SmallUniform)?,
                load_matrix("own.1", [WIDTH, CANDIDATE_FEATURE_COUNT as i64], Init::SmallUniform)?,
            ],
            hop_biases: load_matrix("hops", [hop_count as i64 + 1, WIDTH], Init::Zero)?,
            name_projection: has_names
                .then(|| load_matrix("names", [WIDTH, 2], Init::SmallUniform))
                .transpose()?,
            branch_output: load_matrix("branch_out", [WIDTH, WIDTH], Init::SmallUniform)?,
            hidden_projection: load_matrix("mix", [WIDTH, WIDTH], Init::SmallUniform)?,
            biases: load_matrix("biases", [3, WIDTH], Init::Zero)?,
            output_projection: load_matrix("out", [1, WIDTH], Init::Zero)?,
        })
    }

    /// Returns the logit corrections, with shape `[queries, candidates]`.
    pub fn forward(
        &self,
        candidates: &CandidateBatch,
        names: Option<&NameEmbeddings>,
    ) -> Result<Tensor> {
        let CandidateBatch { entities, candidate_features, branch_features, last_hops, .. } =
            candidates;
        let layer = |input: &Tensor, weight, bias| -> Result<Tensor> {
            Ok(linear(input, weight)?.f_add(&self.biases.f_get(bias)?)?)
        };
        let hops = last_hops.f_narrow(2, 1, 1)?;
        let sources = last_hops.f_select(2, 2)?;
        let mut branches = linear(branch_features, &self.branch_projection)?
            .f_add(&layer(candidate_features, &self.candidate_projections[0], 0)?)?
            .f_add(&Tensor::f_embedding(&self.hop_biases, &hops, -1, false, false)?)?;
        if let (Some(weight), Some(names)) = (&self.name_projection, names) {
            let embed_names =
                |ids| Result::Ok(names.embed_entities(ids)?.f_unflatten(2, [2, NAME_PART_DIM])?);
            let pair = [embed_names(&sources)?, embed_names(entities)?];
            let similarity = Tensor::f_einsum("qbhd,qchd->qbch", &pair, None::<i64>)?;
            let similarity = similarity
                .f_mul(&hops.f_gt(0)?.f_unsqueeze(3)?)?
                .f_div_scalar(NAME_PART_DIM as f64)?;
            branches = branches.f_add(&linear(&similarity, weight)?)?;
        }
        let branch_mask = last_hops.f_narrow(2, 0, 1)?.f_unsqueeze(3)?;
        let sum =
            branches.f_relu()?.f_mul(&branch_mask)?.f_sum_dim_intlist(1, true, Kind::Float)?;
        let hidden = linear(&sum, &self.branch_output)?
            .f_add(&layer(candidate_features, &self.candidate_projections[1], 1)?)?
            .f_relu()?;
        let hidden = layer(&hidden, &self.hidden_projection, 2)?.f_relu()?.f_add(&hidden)?;
        Ok(linear(&hidden, &self.output_projection)?.f_flatten(1, 3)?)
    }
}
