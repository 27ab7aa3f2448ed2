//! The HTML elements and number formats that the report's sections share.

use maud::{Html, html};

/// Formats a fraction as a percentage with one decimal and no sign, as papers report metrics.
///
/// ```
/// assert_eq!(cob_eval::format_percent(0.4567), "45.7");
/// ```
pub fn format_percent(fraction: f64) -> String {
    format!("{:.1}", 100.0 * fraction)
}

pub(super) fn render_section(heading: &str, note: &str, body: &Html) -> Html {
    html! { h2 { (heading) } p { (note) } (body) }
}

/// Embeds the output of `cob_chart`, which escapes all the text in it.
pub(super) fn embed_svg(svg: String) -> Html {
    Html::from_already_escaped(svg)
}
