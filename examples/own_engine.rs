//! `cob-kg` standalone: implements an engine, and evaluates it with the standard protocol. The
//! engine is a frequency baseline, which a trained engine should outperform.
//!
//! `cargo run --release -p cob-examples --example own_engine [GRAPH]`
#![allow(clippy::print_stdout)]

use cob_kg::{
    Dataset, Engine, EngineError, EntityId, Graph, Protocol, Query, Shape, Split, Unsupported,
    evaluate,
};
use ndarray::Array2;

/// Scores an entity by its in-degree under the query's last relations, ignoring the anchors.
struct FrequencyBaseline(Graph);

impl FrequencyBaseline {
    fn count_matches(&self, query: &Query, entity: EntityId) -> f32 {
        let parts = query.children().iter().map(|part| self.count_matches(part, entity));
        match query {
            Query::Project(hop, _) => self.0.neighbours(entity, hop.inverse()).len() as f32,
            Query::And(_) => parts.product(),
            _ => parts.sum(),
        }
    }
}

impl Engine for FrequencyBaseline {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        query.require_positive()
    }

    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        let score = |(row, entity)| self.count_matches(queries[row], EntityId(entity as u32)).ln();
        Ok(Array2::from_shape_fn((queries.len(), self.0.entity_count()), score))
    }
}

fn main() -> Result<(), EngineError> {
    let dataset =
        Dataset::open(std::env::args().nth(1).unwrap_or_else(|| "fixtures/countries".into()))?;
    let cases = Protocol::new(&dataset, Split::Test).sample(&Shape::POSITIVE, Some(500), 0);
    let report = evaluate(&FrequencyBaseline(dataset.graph(Split::Train)), &cases, &mut |_| {})?;
    for (shape, metrics) in &report.shapes {
        println!("{shape:<3} {:5.1}", 100.0 * metrics.mrr);
    }
    println!("all {:5.1}", 100.0 * report.positive.ok_or("the graph has no test split")?.mrr);
    Ok(())
}
