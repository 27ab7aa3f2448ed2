//! The SVG primitives that charts and diagrams are drawn with.

/// The series colours, chosen to be distinguishable with colour blindness.
const SERIES_COLOURS: [&str; 5] = ["#2563eb", "#f59e0b", "#0d9488", "#9333ea", "#94a3b8"];
pub(crate) const TEXT_COLOUR: &str = "#1e293b";
pub(crate) const MUTED_COLOUR: &str = "#64748b";
pub(crate) const GRID_COLOUR: &str = "#e2e8f0";

pub(crate) type Point = (f64, f64);

pub(crate) fn series_colour(series: usize) -> &'static str {
    SERIES_COLOURS[series % SERIES_COLOURS.len()]
}

/// Escapes `text` for the content of an HTML or SVG element, or for a quoted attribute value.
///
/// ```
/// assert_eq!(cob_chart::escape("<b> & \"c\""), "&lt;b&gt; &amp; &quot;c&quot;");
/// ```
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            '\t' | '\n' | '\r' => escaped.push(' '),
            // XML 1.0 cannot represent these characters.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            other => escaped.push(other),
        }
    }
    escaped
}

/// Estimates the width of `text` in pixels. Most scripts from U+1100 on are twice as wide as Latin.
pub(crate) fn estimate_width(text: &str) -> f64 {
    text.chars().map(|character| if character < '\u{1100}' { 6.8 } else { 12.5 }).sum()
}

/// Replaces the middle of `text` with an ellipsis if it is wider than `max_width` pixels.
pub(crate) fn elide_middle(text: &str, max_width: f64) -> String {
    if estimate_width(text) <= max_width {
        return text.into();
    }
    let characters: Vec<char> = text.chars().collect();
    let elide = |kept_count: usize| {
        let start = &characters[..kept_count];
        let end = &characters[characters.len() - kept_count..];
        start.iter().chain(&['…']).chain(end).collect::<String>()
    };
    let fitting =
        (0..characters.len() / 2).map(elide).take_while(|text| estimate_width(text) <= max_width);
    fitting.last().unwrap_or_default()
}

pub(crate) struct Canvas(String);

impl Canvas {
    /// Creates a white canvas with `title` as its accessible label.
    pub fn new(width: f64, height: f64, title: &str) -> Self {
        let mut canvas = Self(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{}" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="system-ui, sans-serif" font-size="12">"#,
            escape(title)
        ));
        canvas.draw_rect((0.0, 0.0), (width, height), r#"fill="white""#, "");
        canvas
    }

    /// Draws a rectangle with the attributes `style`. An empty `tooltip` is omitted.
    pub fn draw_rect(&mut self, corner: Point, size: Point, style: &str, tooltip: &str) {
        let (x, y) = corner;
        let (width, height) = size;
        let tooltip = if tooltip.is_empty() {
            tooltip.into()
        } else {
            format!("<title>{}</title>", escape(tooltip))
        };
        self.0 += &format!(
            "\n<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" {style}>{tooltip}</rect>"
        );
    }

    pub fn draw_polyline(&mut self, points: &[Point], style: &str) {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.0 += &format!("\n<polyline points=\"{}\" {style}/>", points.join(" "));
    }

    /// Draws `text` vertically centred on `position`. `anchor` is `start`, `middle` or `end`.
    pub fn draw_text(&mut self, position: Point, anchor: &str, style: &str, text: &str) {
        let (x, y) = position;
        self.0 += &format!(
            "\n<text x=\"{x:.1}\" y=\"{:.1}\" text-anchor=\"{anchor}\" {style}>{}</text>",
            y + 4.0,
            escape(text)
        );
    }

    pub fn into_svg(self) -> String {
        self.0 + "\n</svg>\n"
    }
}

pub(crate) fn fill_style(colour: &str) -> String {
    format!(r#"fill="{colour}""#)
}

pub(crate) fn stroke_style(colour: &str, width: f64, dashed: bool) -> String {
    let dashes = if dashed { r#" stroke-dasharray="5 4""# } else { "" };
    format!(
        r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"{dashes}"#
    )
}
