//! An ablation of a trained language model: the MRR gain of each component over the prior.
//!
//! `LIBTORCH=$(cargo xtask libtorch) cargo run --release -p cob-examples --features lm --example lm_parts -- MODEL 500`
#![allow(clippy::print_stdout)]

use std::sync::Arc;

use cob::kg::{Case, Engine, EngineError, Protocol, Shape};
use cob::link::LinkEngine;
use cob::lm::Calibration;
use cob::{EngineKind, Model, Split};

fn main() -> Result<(), EngineError> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [model_directory, per_shape, split @ ..] = &args[..] else {
        return Err("usage: lm_parts MODEL PER_SHAPE [valid]".into());
    };
    let model = Model::open(model_directory)?;
    let split = split.first().map_or(Ok(Split::Test), |name| name.parse())?;
    let mut cases =
        Protocol::new(model.dataset(), split).sample(&Shape::ALL, Some(per_shape.parse()?), 0);
    if model.has_seen(split) {
        cases = model.unseen(&cases);
    }
    let graph = Arc::new(model.dataset().graph(Split::Train));
    let lm = model.language_model()?;
    let link = Arc::new(LinkEngine::new(model.link()?, graph.clone())?);

    let prior = compute_reciprocal_ranks(&*link, &cases)?;
    print_row("link engine", &cases, &prior, &prior);
    // The calibration is refitted, in case the link engine was retrained after the language model.
    let validation =
        Protocol::new(model.dataset(), Split::Valid).sample(&Shape::POSITIVE, Some(100), 0);
    let fitted =
        lm.engine(&graph).with_prior(link.clone()).calibrate(&model.unseen(&validation))?;
    for (name, calibration) in
        [("+ reranker", Calibration { weight: 0.0, ..fitted }), ("+ T5", fitted)]
    {
        let engine = lm.engine(&graph).with_prior(link.clone()).with_calibration(calibration);
        print_row(name, &cases, &compute_reciprocal_ranks(&engine, &cases)?, &prior);
    }
    if let Ok(blend) = model.evaluate(EngineKind::Blend, &cases, &mut |_| {}) {
        println!("{:12} {:6.2}", "blend", 100.0 * blend.positive.unwrap_or_default().mrr);
    }
    println!("{} queries; {fitted:?}", cases.len());
    Ok(())
}

/// Returns each query's mean reciprocal rank over its hard answers.
fn compute_reciprocal_ranks(engine: &dyn Engine, cases: &[Case]) -> Result<Vec<f64>, EngineError> {
    let mean = |ranks: Vec<f32>| {
        ranks.iter().map(|&rank| 1.0 / f64::from(rank)).sum::<f64>() / ranks.len() as f64
    };
    Ok(engine.rank(&cases.iter().collect::<Vec<_>>())?.into_iter().map(mean).collect())
}

/// Prints the MRR of the positive shapes and of the negation shapes, each with its gain over
/// `prior` and the standard error of that gain.
fn print_row(name: &str, cases: &[Case], reciprocal_ranks: &[f64], prior: &[f64]) {
    print!("{name:12}");
    for shapes in <[_; 2]>::from(Shape::ALL.split_at(Shape::POSITIVE.len())) {
        let mut mrr = 0.0;
        let mut gain = 0.0;
        let mut variance = 0.0;
        for shape in shapes {
            let rows = (0..cases.len()).filter(|&row| cases[row].shape == shape.to_string());
            let rows: Vec<_> = rows.collect();
            let mean = |metric: &dyn Fn(usize) -> f64| {
                rows.iter().map(|&row| metric(row)).sum::<f64>() / rows.len() as f64
            };
            let shape_gain = mean(&|row| reciprocal_ranks[row] - prior[row]);
            variance += mean(&|row| (reciprocal_ranks[row] - prior[row] - shape_gain).powi(2))
                / rows.len() as f64;
            mrr += mean(&|row| reciprocal_ranks[row]);
            gain += shape_gain;
        }
        let [mrr, gain, error] =
            [mrr, gain, variance.sqrt()].map(|x| 100.0 * x / shapes.len() as f64);
        print!(" {mrr:6.2} ({gain:+.2} ± {error:.2})");
    }
    println!();
}
