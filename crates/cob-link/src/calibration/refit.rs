//! Building a complete model from a trained embedding.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use cob_compute::Device;
use cob_kg::Graph;

use super::edges::fit_calibrator_mlp;
use super::labels::Labels;
use super::rows::fit_missing_edge_mlp;
use crate::complex::embedding::Embedding;
use crate::config::Features;
use crate::deadline::Deadline;
use crate::edge::candidates::CANDIDATE_FEATURE_COUNT;
use crate::edge::domain::ROW_FEATURE_COUNT;
use crate::edge::predictor::Predictor;
use crate::error::Result;
use crate::held_out::HeldOut;
use crate::mining::mine_rules;
use crate::model::{LinkModel, ModelSettings};
use crate::network::mlp::CalibrationMlp;
use crate::rules::Rule;
use crate::similarity::SimilarityIndex;

/// The logit offset of an unfitted calibrator, ln 0.1: a row is expected to miss 0.1 edges.
const UNCALIBRATED_OFFSET: f32 = -2.3;

impl LinkModel {
    /// Creates an uncalibrated model from `embedding`, which must be on the CPU.
    pub(crate) fn from_embedding(
        embedding: Arc<Embedding>,
        settings: ModelSettings,
    ) -> Result<Self> {
        let cpu = Device::cpu();
        let create_mlp = |feature_count, offset| {
            CalibrationMlp::from_offset(&cpu, embedding.hops.rows(), feature_count, offset)
        };
        Ok(Self {
            missing_edge_mlp: Arc::new(create_mlp(ROW_FEATURE_COUNT, 0.0)?),
            calibrator_mlp: Arc::new(create_mlp(CANDIDATE_FEATURE_COUNT, UNCALIBRATED_OFFSET)?),
            rules: Arc::default(),
            similarity: Arc::default(),
            cpu,
            settings,
            embedding,
        })
    }

    /// Returns a model with the same embedding, whose other parts are rebuilt with `features`.
    ///
    /// `data` is the graph to mine and the held-out edges to calibrate on. With a `deadline`, fewer
    /// examples and optimiser steps are used if necessary.
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// # let model = train_model()?;
    /// let features = Features { rules: false, direct_links: false, ..Features::default() };
    /// let ablated = model.refit((&graph, &held_out), features, 0, None)?;
    /// assert!(ablated.rules().is_empty());
    /// assert_eq!(ablated.rank(), model.rank());
    /// # Ok::<(), LinkError>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the graph's entity or relation count differs from the model's, or if a held-out
    /// triple has an id that the graph does not contain.
    pub fn refit(
        &self,
        data: (&Arc<Graph>, &HeldOut),
        features: Features,
        seed: u64,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let (graph, held_out) = data;
        let cancel_flag = AtomicBool::new(false);
        self.refit_within(graph, held_out, features, seed, Deadline::new(deadline, &cancel_flag))
    }

    pub(crate) fn refit_within(
        &self,
        graph: &Arc<Graph>,
        held_out: &HeldOut,
        features: Features,
        seed: u64,
        deadline: Deadline,
    ) -> Result<Self> {
        self.check_graph(graph)?;
        held_out.check_ids(graph)?;
        let settings = ModelSettings { features, ..self.settings };
        let mut model = Self::from_embedding(self.embedding.clone(), settings)?;
        let is_enabled = |rule: &Rule| {
            if rule.second.is_some() { features.rules } else { features.direct_links }
        };
        let mining_deadline = deadline.sub_deadline(0.4);
        let (rules, similarity) = rayon::join(
            || mine_rules(graph, mining_deadline).into_iter().filter(is_enabled).collect(),
            || features.neighbours.then(|| SimilarityIndex::from_graph(graph, mining_deadline)),
        );
        model.rules = rules;
        model.similarity = Arc::new(similarity.transpose()?.unwrap_or_default());

        let mut labels = Labels::new(graph, held_out);
        if !labels.tails.is_empty() && !deadline.is_cancelled() {
            let mut predictor = Predictor::new(Arc::new(model.clone()), graph.clone());
            let mlp =
                fit_missing_edge_mlp(&predictor, &mut labels, seed, deadline.sub_deadline(0.2))?;
            model.missing_edge_mlp = Arc::new(mlp);
            predictor.model = Arc::new(model.clone());
            if !deadline.is_cancelled() {
                model.calibrator_mlp =
                    Arc::new(fit_calibrator_mlp(&predictor, &labels, seed, deadline)?);
            }
        }
        Ok(model)
    }
}
