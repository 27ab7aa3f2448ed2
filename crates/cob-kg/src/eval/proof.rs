//! Extraction of the triples that prove an exact answer.

use std::sync::OnceLock;

use crate::graph::ids::{EntityId, Triple};
use crate::graph::index::Graph;
use crate::query::tree::Query;

/// The answers to a query and to each of its subqueries, from which the proof of any answer is
/// extracted.
///
/// ```
/// use cob_kg::{Dataset, Query};
///
/// let graph = Dataset::from_triples([("a", "r", "b"), ("b", "s", "c")]).observed();
/// let query = Query::parse("answer(X) :- r(a, Y), s(Y, X).", graph.vocabulary())?;
/// let proofs = graph.prepare_proofs(&query);
/// assert_eq!(proofs.get_proof(graph.vocabulary().entity("c")?), Some(graph.triples().collect()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Proofs<'a> {
    graph: &'a Graph,
    query: &'a Query,
    answers: Vec<EntityId>,
    /// For each answer of a projection, the source that proves it. It is cached because many proofs
    /// can pass through one high-degree entity.
    witnesses: Vec<OnceLock<Option<EntityId>>>,
    parts: Vec<Self>,
}

impl Graph {
    /// Prepares to prove the answers to `query`.
    pub fn prepare_proofs<'a>(&'a self, query: &'a Query) -> Proofs<'a> {
        let parts = if matches!(query, Query::Not(_)) { &[] } else { query.children() };
        let parts = parts.iter().map(|part| self.prepare_proofs(part)).collect();
        let answers = self.answers(query);
        let witness_count = if matches!(query, Query::Project(..)) { answers.len() } else { 0 };
        Proofs {
            graph: self,
            query,
            answers,
            witnesses: vec![OnceLock::new(); witness_count],
            parts,
        }
    }
}

impl Proofs<'_> {
    /// Returns the triples of one proof in order from the anchors to `answer`, or `None` if it is
    /// not an answer. A negation contributes no triples.
    pub fn get_proof(&self, answer: EntityId) -> Option<Vec<Triple>> {
        let mut triples = Vec::new();
        self.has_answer(answer).then(|| self.append_proof(answer, &mut triples))?;
        Some(triples)
    }

    fn has_answer(&self, entity: EntityId) -> bool {
        self.answers.binary_search(&entity).is_ok()
    }

    fn append_proof(&self, answer: EntityId, triples: &mut Vec<Triple>) {
        match self.query {
            Query::Project(hop, _) => {
                let from = &self.parts[0];
                let find_witness = || {
                    let sources = self.graph.neighbours(answer, hop.inverse());
                    sources.iter().copied().find(|&source| from.has_answer(source))
                };
                let index = self.answers.partition_point(|&other| other < answer);
                if let Some(source) = *self.witnesses[index].get_or_init(find_witness) {
                    from.append_proof(source, triples);
                    triples.push(hop.triple(source, answer));
                }
            }
            Query::Or(_) => {
                let branch = self.parts.iter().find(|part| part.has_answer(answer));
                branch.into_iter().for_each(|part| part.append_proof(answer, triples));
            }
            _ => self.parts.iter().for_each(|part| part.append_proof(answer, triples)),
        }
    }
}
