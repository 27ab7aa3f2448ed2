//! The basic workflow of the facade: trains a model, saves it, opens it and answers a query.
//!
//! `cargo run --release -p cob-examples --example train_and_ask`
#![allow(clippy::print_stdout)]

use cob::{AskOptions, Dataset, Length, Model, TrainConfig};

fn main() -> cob::Result<()> {
    let dataset = Dataset::open("fixtures/countries")?;
    let config = TrainConfig { length: Length::Updates(500), ..TrainConfig::default() };
    Model::train(&dataset, &config)?.save("target/examples/countries")?;

    let model = Model::open("target/examples/countries")?;
    let query = "answer(X) :- borders(chile, C), official_language(C, X).";
    let result = model.ask(query, &AskOptions { top: 3, ..AskOptions::default() })?;
    for answer in result.known.iter().chain(&result.predicted) {
        println!("{:.3}  {}", answer.score, answer.name);
    }
    Ok(())
}
