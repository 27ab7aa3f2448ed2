//! The collection of graph evidence for all tails of one head and one hop.

use cob_kg::{EntityId, Graph, Hop, retain_top_k};
use foldhash::HashMap;

use super::confident::ConfidentRule;
use super::tail_evidence::TailEvidence;
use crate::fast_math::log_confidence;
use crate::mining::MAX_DIRECT_TAILS;
use crate::model::LinkModel;
use crate::rules::{CONFIDENCE_SMOOTHING, Rule, find_rules_by_key};
use crate::subsample::{
    Attribute, MAX_FAN_OUT, collect_path_ends, sample_attributes, subsample_evenly,
};

/// A rule follows an adjacency list only if its length is at most this times the rule's confidence.
const MAX_FAN_OUT_PER_CONFIDENCE: f32 = 100_000.0;
/// The number of attributes of an entity that are sampled for rules with constants.
const MAX_ATTRIBUTES: usize = 32;
/// For each attribute of the head, the number of sampled entities that share it.
const MAX_ENTITIES_PER_ATTRIBUTE: usize = 32;
/// The number of sampled tails of each of those entities.
const MAX_TAILS_PER_ENTITY: usize = 16;
/// The number of known tails whose attributes are counted.
const MAX_KNOWN_TAILS: usize = 128;
/// The number of rules with constants that are applied from those attributes.
const MAX_TAIL_ATTRIBUTE_RULES: usize = 128;
/// The number of known tails that vote for their similar entities.
const MAX_VOTING_TAILS: usize = 32;
/// The number of its own tails that an entity similar to the head votes for.
const MAX_VOTES_PER_HEAD: usize = 128;

/// The flag of a known tail of the row.
const KNOWN_FLAG: u8 = 1;
/// The flag of an entity that any hop links to the head.
const LINKED_FLAG: u8 = 2;

pub(super) const EVIDENCE_FEATURE_COUNT: usize = 19;

#[derive(Clone, Copy, Default)]
struct RuleConfidence {
    standard: f32,
    pca: f32,
}

/// A sparse map from tails to their evidence. It is reused between rows, so that the cost of a row
/// is proportional to the entities that it visits.
pub(super) struct RowEvidence {
    /// Each entity's index in `entries`. Index 0 is an empty entry for all entities without evidence.
    indices: Vec<u32>,
    pub entries: Vec<TailEvidence>,
    /// The entity of each entry from index 1 on.
    pub tails: Vec<EntityId>,
    /// The entities whose entries have `is_implied`.
    pub implied_tails: Vec<EntityId>,
    flags: Vec<u8>,
    /// The confidences of the rules with the current first hop, indexed by their second hop.
    second_hop_confidences: Vec<RuleConfidence>,
    attribute_counts: HashMap<Attribute, u32>,
    /// The id of the rule that is being applied, which is unique within the row.
    rule_id: u32,
    /// The total weight of the entities similar to the head.
    pub similar_head_weight: f32,
    /// The fraction of that weight from entities that have an edge of the hop.
    pub voting_head_fraction: f32,
}

impl RowEvidence {
    pub fn new(graph: &Graph) -> Self {
        Self {
            indices: vec![0; graph.entity_count()],
            entries: vec![TailEvidence::default()],
            tails: Vec::new(),
            implied_tails: Vec::new(),
            flags: vec![0; graph.entity_count()],
            second_hop_confidences: vec![RuleConfidence::default(); graph.hop_count()],
            attribute_counts: HashMap::default(),
            rule_id: 0,
            similar_head_weight: 0.0,
            voting_head_fraction: 0.0,
        }
    }

    #[inline]
    pub fn get_index(&self, entity: u32) -> usize {
        self.indices[entity as usize] as usize
    }

    #[inline]
    pub fn is_known(&self, entity: u32) -> bool {
        self.flags[entity as usize] & KNOWN_FLAG != 0
    }

    #[inline]
    fn get_or_insert(&mut self, tail: EntityId) -> &mut TailEvidence {
        let index = &mut self.indices[tail.index()];
        if *index == 0 {
            *index = self.entries.len() as u32;
            self.entries.push(TailEvidence::default());
            self.tails.push(tail);
        }
        &mut self.entries[*index as usize]
    }

    /// Collects the evidence for the tails of `head` by `hop`, within the sampling limits.
    pub fn collect_evidence(&mut self, model: &LinkModel, graph: &Graph, head: EntityId, hop: Hop) {
        let features = model.settings.features;
        for (other, tails) in graph.edges(head) {
            let flags = (KNOWN_FLAG * u8::from(other == hop))
                | (LINKED_FLAG * u8::from(features.direct_links));
            tails.iter().for_each(|tail| self.flags[tail.index()] |= flags);
        }
        self.apply_mined_rules(graph, find_rules_by_key(&model.rules, |rule| rule.head, hop), head);
        self.add_similarity_votes(model, graph, head, hop);
        if features.constants {
            self.apply_head_attribute_rules(graph, head, hop);
            self.apply_tail_attribute_rules(graph, head, hop);
        }
    }

    /// Marks every missing tail that one of `rules` implies. A tail that the sampling limits of
    /// [`collect_evidence`](Self::collect_evidence) skipped gets the evidence of one path.
    pub fn apply_confident_rules(
        &mut self,
        graph: &Graph,
        rules: &[ConfidentRule],
        head: EntityId,
    ) {
        for confident in rules {
            let rule = &confident.rule;
            let confidence = rule.confidence();
            for intermediate in graph.neighbours(head, rule.first) {
                let tails = confident.get_tails(graph, intermediate);
                for &tail in tails {
                    if tail == head || self.is_known(tail.0) {
                        continue;
                    }
                    let entry = self.get_or_insert(tail);
                    if rule.second.is_none() {
                        entry.direct_confidence = entry.direct_confidence.max(confidence);
                    } else if entry.path_rules.max < confidence {
                        let inverse_fan_out = (tails.len() as f32).recip();
                        entry.add_path(confidence, rule.pca_confidence(), 1.0, inverse_fan_out);
                    }
                    if !std::mem::replace(&mut entry.is_implied, true) {
                        self.implied_tails.push(tail);
                    }
                }
            }
        }
    }

    /// Resets the buffers after the row of `head`.
    pub fn clear_row(&mut self, graph: &Graph, head: EntityId) {
        graph
            .edges(head)
            .flat_map(|(_, tails)| tails)
            .for_each(|tail| self.flags[tail.index()] = 0);
        self.tails.drain(..).for_each(|tail| self.indices[tail.index()] = 0);
        self.entries.truncate(1);
        self.implied_tails.clear();
        self.rule_id = 0;
    }

    fn apply_mined_rules(&mut self, graph: &Graph, rules: &[Rule], head: EntityId) {
        let mut path_ends = Vec::new();
        for (first, neighbours) in graph.edges(head) {
            let mut rules = find_rules_by_key(rules, |rule| rule.first, first);
            if let [rule @ Rule { second: None, .. }, path_rules @ ..] = rules {
                for tail in subsample_evenly(neighbours, MAX_DIRECT_TAILS) {
                    let entry = self.get_or_insert(tail);
                    entry.direct_confidence = entry.direct_confidence.max(rule.confidence());
                }
                rules = path_rules;
            }
            if rules.is_empty() {
                continue;
            }
            let by_second_hop =
                || rules.iter().filter_map(|rule| Some((rule.second?.index(), rule)));
            for (index, rule) in by_second_hop() {
                self.second_hop_confidences[index] =
                    RuleConfidence { standard: rule.confidence(), pca: rule.pca_confidence() };
            }
            let is_within_limit = |second: Hop, tails: &[EntityId]| {
                let confidence = self.second_hop_confidences[second.index()].standard;
                tails.len() as f32 <= MAX_FAN_OUT_PER_CONFIDENCE * confidence
            };
            collect_path_ends(graph, neighbours, is_within_limit, &mut path_ends);
            for body in path_ends.chunk_by(|a, b| a.0 == b.0) {
                self.rule_id += 1;
                let rule_id = self.rule_id;
                let confidence = self.second_hop_confidences[body[0].0.index()];
                for &(_, tails) in body {
                    let inverse_fan_out = (tails.len() as f32).recip();
                    for &tail in tails.iter().filter(|&&tail| tail != head) {
                        let entry = self.get_or_insert(tail);
                        let ordinal = entry.count_path(rule_id);
                        entry.add_path(
                            confidence.standard,
                            confidence.pca,
                            ordinal,
                            inverse_fan_out,
                        );
                    }
                }
            }
            for (index, _) in by_second_hop() {
                self.second_hop_confidences[index] = RuleConfidence::default();
            }
        }
    }

    /// Adds k-nearest-neighbour votes, from the entities similar to `head` and from its known tails.
    fn add_similarity_votes(&mut self, model: &LinkModel, graph: &Graph, head: EntityId, hop: Hop) {
        let similar_heads = model.similarity.iter_similar(head);
        self.similar_head_weight = similar_heads.clone().map(|(_, weight)| weight).sum();
        self.voting_head_fraction = 0.0;
        for (other, weight) in similar_heads {
            let tails = graph.neighbours(other, hop);
            let vote = weight / self.similar_head_weight;
            self.voting_head_fraction += vote * f32::from(!tails.is_empty());
            subsample_evenly(tails, MAX_VOTES_PER_HEAD)
                .for_each(|tail| self.get_or_insert(tail).similar_head_votes += vote);
        }
        for known in subsample_evenly(graph.neighbours(head, hop), MAX_VOTING_TAILS) {
            model
                .similarity
                .iter_similar(known)
                .for_each(|(tail, weight)| self.get_or_insert(tail).similar_tail_votes += weight);
        }
    }

    /// Counts and applies rules such as `genre(X, horror) :- directed(craven, X)`.
    fn apply_head_attribute_rules(&mut self, graph: &Graph, head: EntityId, hop: Hop) {
        for (body_hop, constant) in sample_attributes(graph, head, MAX_ATTRIBUTES) {
            let matches = subsample_evenly(
                graph.neighbours(constant, body_hop.inverse()),
                MAX_ENTITIES_PER_ATTRIBUTE,
            );
            // Each match that has a tail adds this to the confidence of the rule for that tail.
            let increment = (matches.len() as f32 + CONFIDENCE_SMOOTHING).recip();
            let cooccurrence_increment = increment * f32::from(body_hop == hop);
            self.rule_id += 1;
            let rule_id = self.rule_id;
            for other in matches.filter(|&other| other != head) {
                for tail in subsample_evenly(graph.neighbours(other, hop), MAX_TAILS_PER_ENTITY) {
                    let entry = self.get_or_insert(tail);
                    let confidence = increment * entry.count_path(rule_id);
                    entry.head_attribute_rules.max = entry.head_attribute_rules.max.max(confidence);
                    entry.head_attribute_rules.sum += increment;
                    entry.cooccurrence_confidence += cooccurrence_increment;
                }
            }
        }
    }

    /// Counts and applies rules such as `directed(craven, Y) :- genre(Y, horror)`.
    fn apply_tail_attribute_rules(&mut self, graph: &Graph, head: EntityId, hop: Hop) {
        let known = graph.neighbours(head, hop);
        let sample = subsample_evenly(known, MAX_KNOWN_TAILS);
        let scale = known.len() as f32 / sample.len() as f32;
        for attribute in sample.flat_map(|tail| sample_attributes(graph, tail, MAX_ATTRIBUTES)) {
            *self.attribute_counts.entry(attribute).or_default() += 1;
        }
        self.attribute_counts.remove(&(hop.inverse(), head));
        let min_count = if known.len() > 4 { 2 } else { 1 };
        let find_matches =
            |(body_hop, constant): Attribute| graph.neighbours(constant, body_hop.inverse());
        let frequent = self.attribute_counts.drain().filter(|&(_, count)| count >= min_count);
        let rules = frequent.filter_map(|(attribute, count)| {
            let match_count = find_matches(attribute).len();
            let support = 1.0 + scale * (count - 1) as f32;
            let is_applicable = (count as usize + 1..=MAX_FAN_OUT).contains(&match_count);
            is_applicable
                .then_some((support / (match_count as f32 + CONFIDENCE_SMOOTHING), attribute))
        });
        let mut rules: Vec<_> = rules.collect();
        retain_top_k(&mut rules, MAX_TAIL_ATTRIBUTE_RULES);
        for (confidence, attribute) in rules {
            for &tail in find_matches(attribute) {
                self.get_or_insert(tail).tail_attribute_rules.add_rule(confidence);
            }
        }
    }

    /// Returns the evidence features of `tail`, in the order that stored calibrators expect.
    #[inline]
    pub fn compute_features(
        &self,
        model: &LinkModel,
        head: EntityId,
        tail: EntityId,
    ) -> [f32; EVIDENCE_FEATURE_COUNT] {
        let entry = &self.entries[self.get_index(tail.0)];
        // The weight of the entities similar to `tail`: all, the known tails, and those linked to `head`.
        let mut total_weight = 1e-6;
        let mut known_weight = 0.0;
        let mut linked_weight = 0.0;
        for (other, weight) in model.similarity.iter_similar(tail) {
            let flags = self.flags[other.index()];
            total_weight += weight;
            known_weight += weight * f32::from(flags & KNOWN_FLAG);
            linked_weight += weight * f32::from(flags.min(1));
        }
        let mut features = [
            entry.direct_confidence,
            entry.path_rules.max,
            entry.second_path_confidence,
            entry.path_rules.sum,
            entry.max_pca_confidence,
            entry.harmonic_confidence,
            entry.inverse_fan_out_sum,
            entry.similar_head_votes,
            entry.similar_tail_votes,
            entry.head_attribute_rules.max,
            entry.head_attribute_rules.sum,
            entry.tail_attribute_rules.max,
            entry.tail_attribute_rules.sum,
            entry.cooccurrence_confidence,
            known_weight / total_weight,
            linked_weight / total_weight,
            total_weight,
            0.0,
            0.0,
        ]
        .map(log_confidence);
        features[EVIDENCE_FEATURE_COUNT - 2] = f32::from(self.flags[tail.index()] & LINKED_FLAG);
        features[EVIDENCE_FEATURE_COUNT - 1] = f32::from(tail == head);
        features
    }
}
