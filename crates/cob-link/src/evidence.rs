//! The rules and known facts that explain a predicted edge.

use cob_compute::Result;
use cob_kg::{EntityId, Graph, Hop, Triple, retain_top_k};
use foldhash::HashMap;

use crate::edge::predictor::Predictor;
use crate::rules::{ConstantRule, Rule, find_rules_by_key};
use crate::subsample::{Attribute, sample_attributes, subsample_evenly};

/// The maximum number of similar entities in an explanation.
const MAX_SIMILAR_ENTITIES: usize = 3;
/// The maximum number of sampled attributes of an entity, and of entities with the same edge.
const MAX_SAMPLE_SIZE: usize = 256;
/// The support of a rule is cached if its head and its body both match more entities than this.
const MAX_UNCACHED_MATCHES: usize = 32;

/// One kind of evidence for a predicted edge.
#[derive(Clone, Debug, PartialEq)]
pub enum EdgeEvidence {
    /// The mined rule with the highest confidence that implies the edge.
    Rule {
        /// The rule.
        rule: Rule,
        /// The known triples that match its body.
        facts: Vec<Triple>,
    },
    /// The best rule with constants that implies the edge, if its confidence exceeds the mined rule's.
    ConstantRule(ConstantRule),
    /// Entities that are similar to one end of the edge and have the corresponding edge.
    Similar {
        /// That end of the edge.
        entity: EntityId,
        /// The similar entities, most similar first, each with its known triple.
        others: Vec<(EntityId, Triple)>,
    },
}

/// A triple that is read in the direction of `hop`.
#[derive(Clone, Copy)]
pub(crate) struct DirectedEdge {
    pub head: EntityId,
    pub hop: Hop,
    pub tail: EntityId,
}

/// The support of each rule with constants, by its head and body. Counting one can take time
/// proportional to the graph, so the edges of one explanation share the counts.
pub(crate) type SupportCache = HashMap<[Attribute; 2], u32>;

impl Predictor {
    /// Returns the evidence for `edge`. If the graph has none, it falls back to the entities with
    /// the most similar embeddings.
    pub(crate) fn find_evidence(
        &self,
        edge: DirectedEdge,
        cache: &mut SupportCache,
    ) -> Result<Vec<EdgeEvidence>> {
        let Self { model, graph, .. } = self;
        let DirectedEdge { head, hop, tail } = edge;
        let directions = [edge, DirectedEdge { head: tail, hop: hop.inverse(), tail: head }];
        let mined = find_rules_by_key(&model.rules, |rule| rule.head, hop).iter().copied();
        let confident = self.get_confident_rules(hop).iter().map(|confident| confident.rule);
        let best_rule = find_best_rule(graph, mined.chain(confident).collect(), head, tail);
        let mined_confidence = best_rule.as_ref().map_or(0.0, |(rule, _)| rule.confidence());
        let mut evidence =
            Vec::from_iter(best_rule.map(|(rule, facts)| EdgeEvidence::Rule { rule, facts }));
        if model.settings.features.constants {
            let rules = directions
                .into_iter()
                .filter_map(|edge| find_best_constant_rule(graph, edge, cache));
            let best = rules.max_by(|a, b| a.confidence().total_cmp(&b.confidence()));
            evidence.extend(
                best.filter(|rule| rule.confidence() > mined_confidence)
                    .map(EdgeEvidence::ConstantRule),
            );
        }
        evidence.extend(directions.into_iter().find_map(|edge| {
            let similar_heads = model.similarity.iter_similar(edge.head).map(|(other, _)| other);
            find_similar_edges(graph, edge, similar_heads)
        }));
        for edge in directions {
            if evidence.is_empty() {
                let similar_heads = self.find_heads_by_embedding(edge)?;
                evidence.extend(find_similar_edges(graph, edge, similar_heads.into_iter()));
            }
        }
        Ok(evidence)
    }

    /// Returns the known heads of `edge.tail` whose embeddings are most similar to that of `edge.head`.
    fn find_heads_by_embedding(&self, edge: DirectedEdge) -> Result<Vec<EntityId>> {
        let table = &self.model.embedding.entities;
        let values = table.values()?;
        let get_vector =
            |entity: EntityId| &values[entity.index() * table.cols()..][..table.cols()];
        let dot = |a, b| get_vector(a).iter().zip(get_vector(b)).map(|(x, y)| x * y).sum::<f32>();
        let heads =
            subsample_evenly(self.graph.neighbours(edge.tail, edge.hop.inverse()), MAX_SAMPLE_SIZE);
        let mut scored: Vec<_> =
            heads.map(|other| (dot(edge.head, other) / dot(other, other).sqrt(), other)).collect();
        retain_top_k(&mut scored, MAX_SIMILAR_ENTITIES);
        Ok(scored.into_iter().map(|(_, head)| head).collect())
    }
}

/// Returns the first of `similar_heads` that have a known edge to `edge.tail`, if there are any.
fn find_similar_edges(
    graph: &Graph,
    edge: DirectedEdge,
    similar_heads: impl Iterator<Item = EntityId>,
) -> Option<EdgeEvidence> {
    let facts = similar_heads.map(|other| (other, edge.hop.triple(other, edge.tail)));
    let others: Vec<_> =
        facts.filter(|&(_, fact)| graph.contains(fact)).take(MAX_SIMILAR_ENTITIES).collect();
    (!others.is_empty()).then_some(EdgeEvidence::Similar { entity: edge.head, others })
}

fn intersect_sorted<'a>(
    a: &'a [EntityId],
    b: &'a [EntityId],
) -> impl Iterator<Item = EntityId> + 'a {
    let (shorter, longer) = if a.len() < b.len() { (a, b) } else { (b, a) };
    shorter.iter().copied().filter(|entity| longer.binary_search(entity).is_ok())
}

/// Returns the rule with the highest confidence whose body leads from `head` to `tail`, and the
/// triples that match the body.
fn find_best_rule(
    graph: &Graph,
    mut rules: Vec<Rule>,
    head: EntityId,
    tail: EntityId,
) -> Option<(Rule, Vec<Triple>)> {
    rules.sort_by(|a, b| b.confidence().total_cmp(&a.confidence()));
    rules.into_iter().filter(|_| head != tail).find_map(|rule| {
        let neighbours = graph.neighbours(head, rule.first);
        let facts = match rule.second {
            None => {
                neighbours.binary_search(&tail).ok().map(|_| vec![rule.first.triple(head, tail)])?
            }
            Some(second) => {
                let intermediate =
                    intersect_sorted(neighbours, graph.neighbours(tail, second.inverse()))
                        .next()?;
                vec![rule.first.triple(head, intermediate), second.triple(intermediate, tail)]
            }
        };
        Some((rule, facts))
    })
}

/// Returns the rule with the highest confidence that predicts `edge` from an attribute of its head.
fn find_best_constant_rule(
    graph: &Graph,
    edge: DirectedEdge,
    cache: &mut SupportCache,
) -> Option<ConstantRule> {
    let head = (edge.hop, edge.tail);
    let head_matches = graph.neighbours(edge.tail, edge.hop.inverse());
    let build_rule = |body: Attribute| {
        let (body_hop, constant) = body;
        let body_matches = graph.neighbours(constant, body_hop.inverse());
        let count_support = || intersect_sorted(body_matches, head_matches).count() as u32;
        let support = if body_matches.len().min(head_matches.len()) > MAX_UNCACHED_MATCHES {
            *cache.entry([head, body]).or_insert_with(count_support)
        } else {
            count_support()
        };
        let fact = body_hop.triple(edge.head, constant);
        ConstantRule { head, body, support, matches: body_matches.len() as u32, fact }
    };
    let rules = sample_attributes(graph, edge.head, MAX_SAMPLE_SIZE).map(build_rule);
    rules.filter(|rule| rule.support >= 2).max_by(|a, b| a.confidence().total_cmp(&b.confidence()))
}
