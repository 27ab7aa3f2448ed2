//! `cob-box` standalone: trains a box model, and prints the box of each step of a query.
//!
//! `cargo run --release -p cob-examples --example chain_of_boxes`
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::sync::Arc;

use cob_box::{BoxConfig, BoxTrainer};
use cob_compute::Device;
use cob_kg::{Dataset, Query};

fn main() -> Result<(), Box<dyn Error>> {
    let graph = Arc::new(Dataset::open("fixtures/countries")?.observed());
    let mut trainer = BoxTrainer::new(graph.clone(), BoxConfig::default(), &Device::auto())?;
    trainer.run(500)?;
    let model = trainer.into_model();

    let vocabulary = graph.vocabulary();
    let query = Query::parse(
        "answer(X) :- borders(chile, C), borders(brazil, C), capital(C, X).",
        vocabulary,
    )?;
    for link in &model.chains(&[&query])?[0].links {
        println!(
            "step {}, sum of side lengths {:.1}",
            link.step + 1,
            2.0 * link.region.offset().sum()
        );
        for &(entity, distance) in &model.nearest(std::slice::from_ref(&link.region), 3)?[0] {
            let outside_distance = link.region.outside_distance(model.anchor(entity)?.centre())?;
            println!(
                "  {:<16} distance {distance:.1}, outside distance {outside_distance:.1}",
                vocabulary.entity_name(entity)
            );
        }
    }
    Ok(())
}
