//! The report's ranking metrics, by engine and by query shape.

use cob::kg::{Metrics, Shape};
use cob::{EngineKind, Report};
use cob_chart::{Chart, Series};
use maud::{Html, html};

use super::html::{embed_svg, format_percent, render_section};
use crate::evaluation::EngineEvaluation;

pub(super) fn render_scores(results: &[EngineEvaluation], best_engine: EngineKind) -> Html {
    let shapes = results.iter().flat_map(|result| result.report.shapes.keys());
    let mut shapes: Vec<&str> = shapes.map(String::as_str).collect();
    shapes.sort_by_key(|&name| (name.parse().map_or(usize::MAX, |s: Shape| s as usize), name));
    shapes.dedup();
    let create_series = |EngineEvaluation { engine, report, .. }: &EngineEvaluation| Series {
        name: engine.to_string(),
        values: shapes.iter().map(|&name| Some(100.0 * report.shapes.get(name)?.mrr)).collect(),
    };
    let series: Vec<_> = results.iter().map(create_series).collect();
    let chart = Chart {
        title: "Mean reciprocal rank, in per cent".into(),
        x_label: "Query shape: p is a hop, i an intersection, u a union and n a negation".into(),
        size: (920.0, 320.0),
    };
    let note = "Each answer that needs a held-out triple is ranked among all entities that are not \
                answers. A dash means that an engine does not support the shape.";
    let body = html! {
        .card { (embed_svg(chart.columns(&shapes, &series))) }
        .card { (render_table(results, &shapes)) }
    };
    html! {
        .row { @for result in results { (render_headline(result, result.engine == best_engine)) } }
        (render_section("Scores by shape", note, &body))
    }
}

fn render_headline(result: &EngineEvaluation, is_best: bool) -> Html {
    let mrr = result.report.positive.map_or("–".into(), |mean| format_percent(mean.mrr));
    html! { .card {
        b { (result.engine) }
        @if is_best { span.tag.good { "best on validation" } }
        .figure { (mrr) " " small { "MRR" } }
        p {
            @if let Some(mean) = result.report.negation {
                (format_percent(mean.mrr)) " with negation"
            } @else {
                "No score with negation"
            }
        }
    } }
}

fn render_table(results: &[EngineEvaluation], shapes: &[&str]) -> Html {
    html! { table {
        thead {
            tr { th {} th {} @for result in results { th.first colspan="4" { (result.engine) } } }
            tr {
                th { "Shape" } th { "Queries" }
                @for _ in results {
                    th.first { "MRR" } th { "Hits@1" } th { "Hits@3" } th { "Hits@10" }
                }
            }
        }
        tbody {
            @for &shape in shapes {
                (render_row(results, shape, None, |report| report.shapes.get(shape).copied()))
            }
            (render_row(results, "positive", Some("mean"), |report| report.positive))
            (render_row(results, "negation", Some("mean"), |report| report.negation))
        }
    } }
}

/// Renders a table row, or nothing if `get_metrics` returns `None` for every engine.
fn render_row(
    results: &[EngineEvaluation],
    label: &str,
    class: Option<&str>,
    get_metrics: impl Fn(&Report) -> Option<Metrics>,
) -> Html {
    let all_metrics: Vec<_> = results.iter().map(|result| get_metrics(&result.report)).collect();
    let format_cells = |metrics: Option<Metrics>| match metrics {
        Some(Metrics { mrr, hits1, hits3, hits10, .. }) => {
            [mrr, hits1, hits3, hits10].map(format_percent)
        }
        None => ["–"; 4].map(String::from),
    };
    html! {
        @if let Some(query_count) = all_metrics.iter().flatten().map(|m| m.queries).max() {
            tr class=[class] {
                th { (label) } td { (query_count) }
                @for [mrr, hits @ ..] in all_metrics.into_iter().map(format_cells) {
                    td.first { (mrr) } @for cell in hits { td { (cell) } }
                }
            }
        }
    }
}
