//! The paper's prompt format: plain text with numeric ids.

use cob_kg::{Operand, Query, Step};

use crate::context::Context;
use crate::prompt::{Word, step_label};

/// Renders the triples of `context`, one sentence for each step of `query`, and the question. An
/// entity is written as its id. A relation is written as its hop index, so the two directions have
/// different numbers.
pub fn render_text_prompt(query: &Query, context: &Context) -> String {
    let triples = context.facts.iter().flat_map(|facts| {
        facts.to.iter().map(|to| format!("({}, {}, {})", facts.from.0, facts.hop.index(), to.0))
    });
    let triples: Vec<_> = triples.collect();
    let mut sentences = Vec::new();
    if !triples.is_empty() {
        sentences.push(format!("Facts: {}.", triples.join(", ")));
    }
    let steps = query.steps();
    for (index, step) in steps.iter().enumerate() {
        sentences.push(format!("Set {} holds {}.", format_step_label(index), describe_step(step)));
    }
    sentences.push(format!("List set {}.", format_step_label(steps.len() - 1)));
    sentences.join(" ")
}

fn describe_step(step: &Step) -> String {
    let join_operands = |sets: &[Operand], separator| {
        sets.iter().map(format_operand).collect::<Vec<_>>().join(separator)
    };
    match step {
        Step::Project(hop, from) => {
            format!("what relation {} reaches from {}", hop.index(), format_operand(from))
        }
        Step::And(sets) => format!("what is in each of {}", join_operands(sets, " and ")),
        Step::Or(sets) => format!("what is in {}", join_operands(sets, " or ")),
        Step::Not(set) => format!("what is not in {}", format_operand(set)),
    }
}

fn format_operand(operand: &Operand) -> String {
    match *operand {
        Operand::Entity(entity) => format!("entity {}", entity.0),
        Operand::Any => "anything".into(),
        Operand::Step(step) => format!("set {}", format_step_label(step)),
    }
}

fn format_step_label(step: usize) -> String {
    step_label(step).into_iter().map(Word::text).collect()
}
