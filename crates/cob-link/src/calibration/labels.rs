//! The positive labels for calibration.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cob_kg::{EntityId, Graph, Hop, Triple};

use crate::held_out::HeldOut;
use crate::network::examples::Examples;

/// The held-out edges in both directions, grouped by row.
pub(super) struct Labels {
    pub tails: BTreeMap<(Hop, EntityId), Vec<EntityId>>,
    /// The importance weight of a positive: the number of held-out edges that it represents.
    pub positive_weight: f32,
    /// The hops to fit on, initially in descending order of their number of labelled rows.
    pub hops: Vec<Hop>,
}

impl Labels {
    pub fn new(graph: &Graph, HeldOut { triples, total }: &HeldOut) -> Self {
        let mut tails = BTreeMap::<_, Vec<_>>::new();
        for &triple in triples.iter().filter(|&&triple| !graph.contains(triple)) {
            let Triple { head, relation, tail } = triple;
            tails.entry((Hop::forward(relation), head)).or_default().push(tail);
            tails.entry((Hop::backward(relation), tail)).or_default().push(head);
        }
        let mut hops = Vec::from_fn(graph.hop_count(), Hop::from_index);
        let count_rows = |hop| tails.range((hop, EntityId(0))..=(hop, EntityId(u32::MAX))).count();
        hops.sort_by_cached_key(|&hop| Reverse(count_rows(hop)));
        Self { tails, positive_weight: (*total as f32 / triples.len() as f32).max(1.0), hops }
    }

    pub fn get_tails(&self, hop: Hop, head: EntityId) -> &[EntityId] {
        self.tails.get(&(hop, head)).map_or(&[], Vec::as_slice)
    }

    /// Keeps only the first `hop_count` hops and their labels, and sorts those hops.
    pub fn truncate_hops(&mut self, hop_count: usize) {
        self.hops.truncate(hop_count);
        self.hops.sort_unstable();
        self.tails.retain(|(hop, _), _| self.hops.binary_search(hop).is_ok());
    }
}

/// Examples indexed by their label: the negatives, then the positives.
pub(super) type LabelledExamples = [Examples; 2];

pub(super) fn append_examples(examples: &mut LabelledExamples, shards: Vec<LabelledExamples>) {
    for [negatives, positives] in shards {
        examples[0].append(negatives);
        examples[1].append(positives);
    }
}
