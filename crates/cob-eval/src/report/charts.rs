//! The report's line charts: learning curves and calibration.

use cob::Model;
use cob::kg::Calibration;
use cob_chart::{Chart, Series};
use maud::{Html, html};

use super::html::{embed_svg, render_section};
use crate::evaluation::Evaluation;

/// The size of a chart that takes half of a row, in pixels.
const CHART_SIZE: (f64, f64) = (430.0, 270.0);

pub(super) fn render_learning_curves(model: &Model) -> Html {
    let engines = model.engines().filter(|(_, summary)| !summary.curve.is_empty());
    let charts = engines.map(|(engine, summary)| {
        let values = summary.curve.points().map(|(step, loss)| (step as f64, loss.into()));
        let title = format!("Loss of {engine}");
        let chart = Chart { title, x_label: "Updates".into(), size: CHART_SIZE };
        embed_svg(chart.lines(&[Series { name: String::new(), values: values.collect() }], false))
    });
    let charts: Vec<_> = charts.collect();
    let note = match charts.is_empty() {
        true => "This model has no recorded learning curves.",
        false => {
            "The training loss of single batches. The link engine's loss may jump once, where its \
             hyperparameter search ends and the final embedding starts."
        }
    };
    render_section("Learning curves", note, &render_cards(&charts))
}

pub(super) fn render_calibration(evaluation: &Evaluation) -> Html {
    let charts = evaluation.engines.iter().filter_map(|result| {
        let Calibration { bins, error, .. } = result.calibration.as_ref()?;
        let title = format!("Held-out fraction, {}: mean error {error:.3}", result.engine);
        let chart = Chart { title, x_label: "Mean score".into(), size: CHART_SIZE };
        let values = bins.iter().map(|bin| (bin.mean_score, bin.positive_rate)).collect();
        let counts: Vec<_> = bins.iter().map(|bin| bin.prediction_count.to_string()).collect();
        Some(html! {
            (embed_svg(chart.lines(&[Series { name: String::new(), values }], true)))
            p { small { "Answers in each point: " (counts.join(", ")) } }
        })
    });
    let charts: Vec<_> = charts.collect();
    let note = match charts.is_empty() {
        true => "Calibration is not measured for these engines.".into(),
        false => format!(
            "The ten best predictions of each query, grouped by score. The queries need not have \
             a held-out answer. On the dashed line, a score equals the probability that the {} \
             split confirms the answer.",
            evaluation.queries.split
        ),
    };
    render_section("Calibration", &note, &render_cards(&charts))
}

fn render_cards(contents: &[Html]) -> Html {
    html! { .row.wide { @for content in contents { .card { (content) } } } }
}
