//! An ablation of the link engine. It keeps a model's embeddings, refits the calibrator with
//! subsets of the features, and prints a table of MRR on the given test queries.
//!
//! `cargo run --release -p cob-examples --example link_parts -- MODEL QUERIES PER_SHAPE`
#![allow(clippy::print_stdout)]

use std::sync::Arc;

use cob::kg::{EngineError, Metrics, evaluate, read_cases};
use cob::link::{Features, HeldOut, LinkEngine, Propagation};
use cob::{Model, Split};

fn main() -> Result<(), EngineError> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [model_directory, queries_path, per_shape] = &args[..] else {
        return Err("usage: link_parts MODEL QUERIES PER_SHAPE".into());
    };
    let model = Model::open(model_directory)?;
    let dataset = model.dataset();
    let link = model.link()?;
    let cases = read_cases(queries_path.as_ref(), dataset, Split::Test, Some(per_shape.parse()?))?;
    let graph = Arc::new(dataset.graph(Split::Train));
    let total = dataset.triples(Split::Valid).len();
    let held_out = HeldOut { triples: dataset.split_validation().0, total };
    let print_row = |name: &str, engine: LinkEngine| {
        let report = evaluate(&engine, &cases, &mut |_| {})?;
        let [positive, negation] = [report.positive, report.negation]
            .map(|mean| mean.map_or(f64::NAN, |mean: Metrics| 100.0 * mean.mrr));
        println!("| {name} | {positive:.1} | {negation:.1} |");
        Ok::<_, EngineError>(())
    };

    println!("| Parts | Positive | Negation |\n|---|--:|--:|");
    let all = Features::default();
    let indirect = Features { direct_links: false, ..all };
    let embedding = Features { rules: false, neighbours: false, constants: false, ..indirect };
    let uncalibrated = link.refit((&graph, &Vec::new().into()), embedding, 0, None)?;
    print_row("ComplEx alone", LinkEngine::new(uncalibrated.into(), graph.clone())?)?;
    for (name, features) in [
        ("+ the calibrator", embedding),
        ("+ rules of two atoms", Features { rules: true, ..embedding }),
        ("+ similar entities", Features { constants: false, ..indirect }),
        ("+ rules with constants", indirect),
        ("All but ComplEx", Features { embeddings: false, ..all }),
    ] {
        print_row(
            name,
            LinkEngine::new(
                link.refit((&graph, &held_out), features, 0, None)?.into(),
                graph.clone(),
            )?,
        )?;
    }

    let default_propagation = link.propagation();
    for (name, propagation) in [
        ("All, with direct links", default_propagation),
        ("All, `doubt` 1", Propagation { doubt: 1.0, ..default_propagation }),
        ("All, `beam` 4", Propagation { beam: 4, ..default_propagation }),
    ] {
        print_row(
            name,
            LinkEngine::new(link.clone(), graph.clone())?.with_propagation(propagation)?,
        )?;
    }
    Ok(())
}
