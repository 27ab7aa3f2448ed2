//! The state of edge prediction: a model, a graph and the caches.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cob_compute::{Result, SimdLevel};
use cob_kg::{EntityId, Graph, Hop, Query};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rayon::prelude::*;

use super::confident::{ConfidentRule, select_confident_rules};
use super::domain::RelationDomain;
use super::row::Row;
use super::row_evidence::RowEvidence;
use crate::model::LinkModel;

/// The capacity of the row cache, and also of the domain cache.
pub(crate) const CACHE_BYTES: u64 = 192 << 20;
/// The maximum number of domains that are prefetched for a query. This many always fit in the cache.
const MAX_PREFETCHED_DOMAINS: usize = 16;

/// Weighs a cache entry by its approximate size in bytes.
#[derive(Clone)]
pub(super) struct ByteWeighter;

impl<K> Weighter<K, Arc<Row>> for ByteWeighter {
    fn weight(&self, _: &K, row: &Arc<Row>) -> u64 {
        (4 * (row.probabilities.capacity() + row.extra_candidates.capacity()) + 128) as u64
    }
}

impl<K> Weighter<K, Arc<RelationDomain>> for ByteWeighter {
    fn weight(&self, _: &K, domain: &Arc<RelationDomain>) -> u64 {
        domain.estimate_bytes() as u64
    }
}

/// A model together with the graph from which it computes features.
pub(crate) struct Predictor {
    pub model: Arc<LinkModel>,
    pub graph: Arc<Graph>,
    pub(super) simd: SimdLevel,
    domain_cache: Cache<Hop, Arc<RelationDomain>, ByteWeighter>,
    /// The key is the head, the hop and the number of rescored candidates.
    pub(super) row_cache: Cache<(EntityId, Hop, usize), Arc<Row>, ByteWeighter>,
    /// Indexed by hop.
    confident_rules: Vec<OnceLock<Box<[ConfidentRule]>>>,
    /// Cleared buffers, which are reused because their size is proportional to the graph's.
    evidence_buffers: Mutex<Vec<RowEvidence>>,
}

impl Predictor {
    pub fn new(model: Arc<LinkModel>, graph: Arc<Graph>) -> Self {
        Self {
            confident_rules: (0..graph.hop_count()).map(|_| OnceLock::new()).collect(),
            model,
            graph,
            simd: SimdLevel::select_best(),
            domain_cache: Cache::with_weighter(256, CACHE_BYTES, ByteWeighter),
            row_cache: Cache::with_weighter(4096, CACHE_BYTES, ByteWeighter),
            evidence_buffers: Mutex::default(),
        }
    }

    /// Returns the domain of `hop`. Two threads may both build it, because waiting could deadlock:
    /// the waiting thread may hold a job that the building thread depends on.
    pub fn get_domain(&self, hop: Hop) -> Arc<RelationDomain> {
        self.domain_cache.get(&hop).unwrap_or_else(|| {
            let domain = Arc::new(RelationDomain::new(&self.graph, hop));
            self.domain_cache.insert(hop, domain.clone());
            domain
        })
    }

    /// Builds in parallel the domains that evaluating `query` would build sequentially.
    pub fn prefetch_domains(&self, query: &Query) {
        let mut uncached = Vec::new();
        let mut stack = vec![query];
        while let Some(node) = stack.pop().filter(|_| uncached.len() < MAX_PREFETCHED_DOMAINS) {
            if let Query::Project(hop, _) = *node
                && !uncached.contains(&hop)
            {
                let directions = [hop, hop.inverse()].into_iter();
                uncached.extend(directions.filter(|hop| !self.domain_cache.contains_key(hop)));
            }
            stack.extend(node.children());
        }
        uncached.into_par_iter().for_each(|hop| _ = self.get_domain(hop));
    }

    /// Returns the probability that each entity of the pool has a missing edge of the domain's hop.
    pub fn get_missing_edge_probabilities<'a>(
        &self,
        domain: &'a RelationDomain,
    ) -> Result<&'a [f32]> {
        if let Some(probabilities) = domain.missing_edge_probabilities.get() {
            return Ok(probabilities);
        }
        let rows = domain.pool_features.iter().flat_map(|entity| domain.build_row_features(entity));
        let features: Vec<f32> = rows.collect();
        let LinkModel { missing_edge_mlp, cpu, .. } = &*self.model;
        let probabilities =
            missing_edge_mlp.predict_probabilities(cpu, &features, domain.hop.index())?;
        Ok(domain.missing_edge_probabilities.get_or_init(|| probabilities))
    }

    pub fn get_confident_rules(&self, hop: Hop) -> &[ConfidentRule] {
        self.confident_rules[hop.index()]
            .get_or_init(|| select_confident_rules(&self.model.rules, hop))
    }

    pub(super) fn acquire_evidence_buffer(&self) -> RowEvidence {
        let buffer = self.evidence_buffers.lock().unwrap_or_else(PoisonError::into_inner).pop();
        buffer.unwrap_or_else(|| RowEvidence::new(&self.graph))
    }

    pub(super) fn release_evidence_buffer(&self, buffer: RowEvidence) {
        self.evidence_buffers.lock().unwrap_or_else(PoisonError::into_inner).push(buffer);
    }
}
