//! An evaluation as one self-contained HTML page.
//!
//! `maud` and `cob_chart` escape all text from a graph, a model or a path. As a second defence, the
//! page's content security policy forbids scripts and requests.

mod answers;
mod charts;
mod html;
mod scores;

use cob::{Model, Split};
use maud::{DOCTYPE, Html, html};

pub use self::html::format_percent;
use crate::error::Result;
use crate::evaluation::Evaluation;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Renders the `evaluation` of `model` as an HTML page with the scores by query shape, the learning
/// curves, the calibration and a few explained answers. The page has no scripts and makes no requests.
///
/// ```
/// # use cob::{EngineKind, Model};
/// # use cob_eval::{QueryOptions, evaluate_model, render_report};
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/countries");
/// let model = Model::open_any(path)?;
/// let options = QueryOptions { per_shape: Some(2), ..QueryOptions::default() };
/// let evaluation = evaluate_model(&model, &[EngineKind::Exact], &options, &mut |_| {})?;
/// let page = render_report(&model, "<countries>", &evaluation)?;
/// assert!(page.contains("<h1>Evaluation of &lt;countries&gt;</h1>"));
/// # Ok::<(), cob_eval::Error>(())
/// ```
///
/// # Errors
/// Fails if an engine fails to answer the example queries.
pub fn render_report(model: &Model, model_name: &str, evaluation: &Evaluation) -> Result<String> {
    let dataset = model.dataset();
    let vocabulary = dataset.vocabulary();
    let queries = &evaluation.queries;
    let split_sizes = Split::ALL.map(|split| format!("{} {split}", dataset.triples(split).len()));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Evaluation of " (model_name) }
                style { (Html::from_already_escaped_const(include_str!("style.css"))) }
            }
            body { main {
                h1 { "Evaluation of " (model_name) }
                p {
                    (vocabulary.entity_count()) " entities and " (vocabulary.relation_count())
                    " relations. Triples: " (split_sizes.join(", ")) "."
                    br;
                    (queries.cases.len()) " queries of the " (queries.split) " split, by the "
                    (queries.protocol) " protocol."
                    @if evaluation.unseen_only {
                        " The answers come from the fifth of that split on which the link engine \
                         was not fitted."
                    }
                }
                (scores::render_scores(&evaluation.engines, model.best_engine()))
                (charts::render_learning_curves(model))
                (charts::render_calibration(evaluation))
                (answers::render_answers(model, evaluation)?)
            } }
        }
    };
    Ok(page.into_string())
}
