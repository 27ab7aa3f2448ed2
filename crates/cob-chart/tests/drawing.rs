//! Tests of the public API.

use cob_chart::{Arrow, Chart, Diagram, Series};

const MARKUP: &str = "\"><b>&\u{1}";

fn render_all(name: &str, value: f64) -> [String; 4] {
    let chart = Chart { title: name.into(), x_label: name.into(), ..Chart::default() };
    let numbers = [Series { name: name.into(), values: vec![Some(value), None, Some(1.0)] }];
    let points = [Series { name: name.into(), values: vec![(value, value), (0.5, 0.5)] }];
    let arrow = |ends| Arrow { ends, label: name.into(), annotation: Some(name.into()) };
    let arrows = [(0, 1), (1, 0), (1, 1), (1, 9)].map(arrow).into();
    [
        chart.columns(&[name, name], &numbers),
        chart.bars(&[name, name], &numbers),
        chart.lines(&points, true),
        Diagram { nodes: vec![name.into(); 3], arrows }.svg(name),
    ]
}

#[test]
fn text_is_escaped() {
    for svg in render_all(MARKUP, 2.0) {
        assert!(svg.contains("&quot;&gt;&lt;b&gt;&amp;\u{fffd}") && !svg.contains("<b>"), "{svg}");
    }
}

#[test]
fn extreme_values_and_empty_data_render_valid_coordinates() {
    let empty = [Chart::default().columns(&[], &[]), Diagram::default().svg("")];
    let extreme = [f64::NAN, f64::INFINITY, -1.0, 0.0, 1e-300].map(|value| render_all("a", value));
    for svg in extreme.iter().flatten().chain(&empty) {
        assert!(svg.ends_with("</svg>\n") && !svg.contains("NaN") && !svg.contains("inf"), "{svg}");
    }
}

#[test]
fn column_height_is_proportional_to_its_value() {
    let series = [Series { name: "a".into(), values: vec![Some(20.0), Some(40.0)] }];
    let svg = Chart::default().columns(&["x", "y"], &series);
    let columns = svg.lines().filter(|line| line.contains("<title>"));
    let heights: Vec<f64> =
        columns.map(|line| line.split('"').nth(7).unwrap().parse().unwrap()).collect();
    assert_eq!(heights, [97.0, 194.0]);
    assert!([">0<", ">10<", ">40<"].iter().all(|tick| svg.contains(tick)) && !svg.contains(">50<"));
}

#[test]
fn long_label_is_elided_and_kept_in_the_tooltip() {
    let name = format!("start{}end", "-".repeat(200));
    let svg = Diagram { nodes: vec![name.clone()], arrows: Vec::new() }.svg("");
    assert!(
        svg.contains(">start----")
            && svg.contains("-…-")
            && svg.contains(&format!("<title>{name}</title>"))
    );
}
