//! Tests of retrieval and prompts.
#![allow(clippy::unwrap_used)]

mod prompt;
mod retrieval;

use cob_kg::{Dataset, Graph, Query};

/// Builds a graph from whitespace-separated names, three for each triple.
fn build_graph(words: &str) -> Graph {
    let words: Vec<_> = words.split_whitespace().collect();
    Dataset::from_triples(words.chunks(3).map(|t| (t[0], t[1], t[2]))).observed()
}

/// Builds the query that follows `relations` forward from the entity `start`.
fn path_query(graph: &Graph, start: &str, relations: &[&str]) -> Query {
    let vocabulary = graph.vocabulary();
    let start = Query::Entity(vocabulary.entity(start).unwrap());
    relations.iter().fold(start, |query, name| query.project(vocabulary.hop(name).unwrap()))
}
