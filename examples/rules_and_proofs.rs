//! `cob-datalog` standalone: evaluates rules over a graph, lists a query's answers, and proves one.
//!
//! `cargo run --release -p cob-examples --example rules_and_proofs`
#![allow(clippy::print_stdout)]

use cob_datalog::{Error, Options, Program, Prover};
use cob_kg::{Dataset, Split};

const RULES: &str = "
next_to(X, Y) :- borders(X, Y) ; borders(Y, X).
overland(X, Y) :- next_to(X, Y).
overland(X, Z) :- overland(X, Y), next_to(Y, Z).
";

fn main() -> Result<(), Error> {
    let dataset = Dataset::open("fixtures/countries")?;
    let program =
        Program::parse(RULES)?.over(dataset.vocabulary(), dataset.triples(Split::Train))?;

    let query = program.query("overland(chile, C), not next_to(chile, C), capital(C, City)")?;
    let result = Prover::new(&program, Options::default()).prove(&query)?;
    for answer in result.answers() {
        println!("{}, the capital of {}", answer[1], answer[0]);
    }

    let query = program.query("overland(chile, colombia)")?;
    let options = Options { first: true, explain: true, ..Options::default() };
    let result = Prover::new(&program, options).prove(&query)?;
    if let Some(proof) = result.proof(0) {
        println!("\nFound in {} nodes:\n{proof}", result.nodes);
    }
    Ok(())
}
