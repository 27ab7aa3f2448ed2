//! The report's example answers, each with a diagram of the triples that lead to it.

use cob::kg::{Case, ListedQuery, Vocabulary};
use cob::{Answer, AskOptions, EngineKind, Evidence, Model, Reason, Reply};
use cob_chart::{Arrow, Diagram};
use maud::{Html, html};

use super::html::{embed_svg, render_section};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::queries::QuerySet;

/// The shapes with the most informative diagrams, best first.
const PREFERRED_SHAPES: [&str; 5] = ["2p", "pi", "ip", "2i", "1p"];
const MAX_EXAMPLES: usize = 4;
/// An example is the highest-scoring answer among this many queries of its shape.
const CANDIDATES_PER_SHAPE: usize = 8;
/// Each known answer gets a proof, so a query with more of them would be slow.
const MAX_KNOWN_ANSWERS: usize = 1000;

pub(super) fn render_answers(model: &Model, evaluation: &Evaluation) -> Result<Html> {
    // A diagram labels predicted edges with probabilities. Without such an engine, it shows a proof.
    let mut engines = evaluation.engines.iter().map(|result| result.engine);
    let predictor = engines.find(|&engine| model.get_engine_profile(engine).is_calibrated);
    let engine = predictor.or(Some(EngineKind::Exact));
    let options = AskOptions { engine, top: 1, explain: true };

    let mut shapes: Vec<&str> = evaluation.queries.cases.iter().map(|case| &*case.shape).collect();
    let get_priority = |name| PREFERRED_SHAPES.iter().take_while(|&&shape| shape != name).count();
    shapes.sort_by_key(|&name| (get_priority(name), name));
    shapes.dedup();
    let examples = shapes.into_iter().filter_map(|shape| {
        render_example(model, &evaluation.queries, shape, &options).transpose()
    });
    let examples: Vec<_> = examples.take(MAX_EXAMPLES).collect::<Result<_>>()?;

    let note = match predictor {
        Some(engine) => format!(
            "For a few shapes, the {engine} engine's highest-scoring prediction among the first \
             {CANDIDATES_PER_SHAPE} queries, whether right or wrong. Solid edges are in the graph, \
             and dashed ones are predicted."
        ),
        None => {
            "Known answers with their proofs. The link engine would add predicted edges.".into()
        }
    };
    Ok(render_section("Explained answers", &note, &html! { @for card in examples { (card) } }))
}

/// Renders the best explained answer to the first queries of `shape`, if they have one.
fn render_example(
    model: &Model,
    queries: &QuerySet,
    shape: &str,
    options: &AskOptions,
) -> Result<Option<Html>> {
    let vocabulary = model.dataset().vocabulary();
    let is_candidate = |case: &&Case| case.shape == shape && case.easy.len() <= MAX_KNOWN_ANSWERS;
    let cases = queries.cases.iter().filter(is_candidate).take(CANDIDATES_PER_SHAPE);
    let listed_queries = cases.clone().map(|case| ListedQuery {
        text: case.query.to_text(vocabulary),
        query: case.query.clone(),
        shape: shape.into(),
        line: None,
    });
    let replies = model.ask_all(&listed_queries.collect::<Vec<_>>(), options)?;
    let candidates = replies
        .iter()
        .zip(cases)
        .filter_map(|(reply, case)| Some((find_explained_answer(reply)?, reply, case)));
    let Some((answer, reply, case)) = candidates.max_by(|a, b| a.0.score.total_cmp(&b.0.score))
    else {
        return Ok(None);
    };
    let reasons = answer.because.as_deref().unwrap_or_default();
    let diagram = build_diagram(answer, reasons, vocabulary);
    Ok(Some(html! { .card {
        p { code { (reply.query) } }
        b { (answer.name) }
        span.tag { (format!("score {:.2}", answer.score)) }
        @if reply.predicted.is_empty() {
            span.tag { "known" }
        } @else if case.hard.contains(&answer.id) {
            span.tag.good { "confirmed by the " (queries.split) " split" }
        } @else {
            span.tag { "not among the held-out answers" }
        }
        (embed_svg(diagram.svg(&format!("Why {}", answer.name))))
        ul { @for reason in reasons { (render_reason(reason)) } }
    } }))
}

/// Returns the best prediction, or the exact engine's first answer, if it has an explanation.
fn find_explained_answer(reply: &Reply) -> Option<&Answer> {
    let known = reply.known.first().filter(|_| reply.engine == EngineKind::Exact);
    let answer = reply.predicted.first().or(known);
    answer.filter(|answer| answer.because.as_ref().is_some_and(|reasons| !reasons.is_empty()))
}

fn build_diagram(answer: &Answer, reasons: &[Reason], vocabulary: &Vocabulary) -> Diagram {
    let mut node_keys = vec![&answer.entity];
    let mut arrows = Vec::new();
    for reason in reasons {
        let (Reason::Edge { head, relation, tail, .. }
        | Reason::Predicted { head, relation, tail, .. }) = reason
        else {
            continue;
        };
        let ends = [head, tail].map(|key| {
            node_keys.iter().position(|&node_key| node_key == key).unwrap_or_else(|| {
                node_keys.push(key);
                node_keys.len() - 1
            })
        });
        let term = vocabulary.relation_by_name(relation).map(|id| vocabulary.format_relation(id));
        let label = term.as_deref().unwrap_or(relation).trim_matches('"').into();
        let annotation = match reason {
            Reason::Predicted { probability, .. } => Some(format!("{probability:.2}")),
            _ => None,
        };
        arrows.push(Arrow { ends: ends.into(), label, annotation });
    }
    let get_name = |key: &String| {
        vocabulary.entity_by_key(key).map_or(&**key, |id| vocabulary.entity_name(id)).into()
    };
    Diagram { nodes: node_keys.into_iter().map(get_name).collect(), arrows }
}

/// Renders the evidence for a predicted triple, or a negation, as list items.
fn render_reason(reason: &Reason) -> Html {
    match reason {
        Reason::Predicted { evidence, .. } => {
            html! { @for item in evidence { (render_evidence(item)) } }
        }
        Reason::Negation { text, .. } => html! { li { "And " (text) } },
        _ => Html::default(),
    }
}

fn render_evidence(evidence: &Evidence) -> Html {
    match evidence {
        Evidence::Rule { text, confidence, .. } => html! { li {
            (format!("By a rule that holds {:.0}% of the time: ", 100.0 * confidence)) code { (text) }
        } },
        Evidence::Similar { like, entities, .. } => {
            html! { li { "As for others like " (like) ": " (entities.join("; ")) } }
        }
        _ => Html::default(),
    }
}
