//! The plots of `docs/benchmarks.md`, rendered from the tables on that page.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cob_chart::{Chart, Series};

use crate::cargo::Workspace;

/// The rows of a Markdown table, the header first.
struct Table(Vec<Vec<String>>);

impl Table {
    /// Parses the first table after `heading` in `page`.
    fn parse_after_heading(page: &str, heading: &str) -> Result<Self> {
        let is_heading = |line: &str| line.starts_with('#') && line.ends_with(heading);
        let lines = page.lines().skip_while(|line| !is_heading(line));
        let lines = lines.skip_while(|line| !line.starts_with('|'));
        let lines = lines.take_while(|line| line.starts_with('|'));
        let cells = |line: &str| {
            line.trim_matches('|')
                .split('|')
                .map(|cell| cell.trim().replace(['*', '`'], ""))
                .collect()
        };
        let rows: Vec<_> = lines.filter(|line| !line.starts_with("|--")).map(cells).collect();
        (rows.len() > 1).then_some(Self(rows)).with_context(|| format!("{heading:?} has no table"))
    }

    fn rows(&self) -> impl Iterator<Item = &Vec<String>> {
        self.0.iter().skip(1)
    }

    /// Renders a bar chart with one group for each row. `columns` holds the index and the legend
    /// label of each series.
    fn render_bars(&self, title: &str, columns: &[(usize, &str)]) -> String {
        let series = |&(column, name): &(usize, &str)| Series {
            name: name.into(),
            values: self.rows().map(|row| row.get(column)?.parse().ok()).collect(),
        };
        let names: Vec<_> = self.rows().filter_map(|row| row[0].split(':').next()).collect();
        create_chart(title, "").bars(&names, &columns.iter().map(series).collect::<Vec<_>>())
    }

    /// Renders the MRR of each query shape on `graph`. Each row of the table holds a graph, a model
    /// and then the values.
    fn render_shape_columns(&self, graph: &str) -> String {
        let series = |row: &Vec<String>| Series {
            name: row[1].clone(),
            values: row[2..].iter().map(|cell| cell.parse().ok()).collect(),
        };
        let series: Vec<_> = self.rows().filter(|row| row[0] == graph).map(series).collect();
        let shapes: Vec<_> = self.0[0][2..].iter().map(String::as_str).collect();
        create_chart(&format!("Test MRR on {graph}, in per cent"), "Query shape")
            .columns(&shapes, &series)
    }

    /// Renders a calibration curve for each row, through its cells of the form `score, precision`.
    fn render_calibration(&self) -> String {
        let point = |cell: &String| {
            let (score, precision) = cell.split_once(", ")?;
            Some((score.parse().ok()?, precision.parse().ok()?))
        };
        let series = |row: &Vec<String>| Series {
            name: row[0].clone(),
            values: row.iter().filter_map(point).collect(),
        };
        let chart = create_chart("Fraction of predictions in the test split", "Mean score");
        Chart { size: (420.0, 380.0), ..chart }
            .lines(&self.rows().map(series).collect::<Vec<_>>(), true)
    }
}

fn create_chart(title: &str, x_label: &str) -> Chart {
    Chart { title: title.into(), x_label: x_label.into(), ..Chart::default() }
}

/// Returns the file name and the SVG of each plot.
fn render_plots(docs: &Path) -> Result<[(&'static str, String); 5]> {
    let page = fs::read_to_string(docs.join("benchmarks.md"))?;
    let table = |heading| Table::parse_after_heading(&page, heading);
    let accuracy = table("Accuracy of the link engine")?;
    let parts = table("What each part adds")?;
    let negation = [(1, "Without negation"), (2, "With negation")];
    let peers = [(4, "PyTorch, eager"), (6, "PyTorch, compiled")];
    let ranking = table("Ranking every entity, with filtered metrics")?;
    Ok([
        ("fb15k-237.svg", accuracy.render_shape_columns("FB15k-237")),
        ("nell.svg", accuracy.render_shape_columns("NELL")),
        ("parts.svg", parts.render_bars("Test MRR on FB15k-237, in per cent", &negation)),
        ("calibration.svg", table("Calibration")?.render_calibration()),
        (
            "ranking.svg",
            ranking.render_bars("How many times as long as cob the peer takes", &peers),
        ),
    ])
}

/// Writes the plots to `docs/plots`.
pub fn write_plots() -> Result<()> {
    let docs = Workspace::locate()?.root.join("docs");
    fs::create_dir_all(docs.join("plots"))?;
    for (name, svg) in render_plots(&docs)? {
        fs::write(docs.join("plots").join(name), svg)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_plots_match_the_tables() {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
        for (name, svg) in render_plots(&docs).unwrap() {
            let saved = fs::read_to_string(docs.join("plots").join(name)).unwrap();
            assert!(saved.lines().eq(svg.lines()), "{name} is stale: run `cargo xtask plots`");
        }
    }
}
