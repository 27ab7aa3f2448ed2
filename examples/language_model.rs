//! Trains COB-LM through the facade with progress output and checkpoints, and explains an answer.
//! `build.rs` adds libtorch to the program's library search path.
//!
//! `LIBTORCH=$(cargo xtask libtorch) cargo run --release -p cob-examples --features lm --example language_model`
#![allow(clippy::print_stdout)]

use std::ops::ControlFlow;
use std::time::Duration;

use cob::{AskOptions, Dataset, EngineKind, Length, TrainConfig, Training};

fn main() -> cob::Result<()> {
    let config = TrainConfig {
        engines: vec![EngineKind::Lm],
        length: Length::Time(Duration::from_secs(60)),
        ..TrainConfig::default()
    };
    let mut last_reported = None;
    let result = Training::new(Dataset::open("fixtures/countries")?, config)
        .into_folder("target/examples/language-model")
        .observe(|progress| {
            let engine_and_decile = (progress.engine, (10.0 * progress.done) as u32);
            if last_reported.replace(engine_and_decile) != Some(engine_and_decile) {
                println!(
                    "{}: {:3.0}%, loss {:.3}",
                    progress.engine,
                    100.0 * progress.done,
                    progress.loss
                );
            }
            ControlFlow::Continue(())
        })
        .run()?;

    let options = AskOptions { engine: Some(EngineKind::Lm), top: 3, explain: true };
    let reply = result.model.ask("answer(X) :- borders(chile, C), capital(C, X).", &options)?;
    println!("{}", reply.prompt.unwrap_or_default());
    for answer in reply.known.iter().chain(&reply.predicted) {
        println!("{:.3}  {}", answer.score, answer.name);
    }
    Ok(())
}
