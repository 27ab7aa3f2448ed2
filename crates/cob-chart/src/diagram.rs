//! A layered drawing of a small directed graph.

use std::collections::BTreeMap;

use crate::canvas::{
    Canvas, MUTED_COLOUR, Point, TEXT_COLOUR, elide_middle, estimate_width, fill_style,
    series_colour, stroke_style,
};

const MAX_NODE_WIDTH: f64 = 190.0;
const NODE_HEIGHT: f64 = 28.0;
const MIN_COLUMN_GAP: f64 = 110.0;
const MAX_COLUMN_GAP: f64 = 220.0;
const ROW_HEIGHT: f64 = 70.0;
const MARGIN: f64 = 12.0;
/// The vertical distance between arrows that join the same two nodes.
const PARALLEL_ARROW_SPACING: f64 = 38.0;

/// A directed graph whose nodes are drawn in columns by their distance from node 0. Node 0 is
/// highlighted and drawn on the right.
///
/// ```
/// let diagram = cob_chart::Diagram { nodes: vec!["lima".into()], arrows: Vec::new() };
/// assert!(diagram.svg("The answer").contains(">lima</text>"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    /// The label of each node.
    pub nodes: Vec<String>,
    /// The edges. Duplicates and edges with a node index out of range are omitted.
    pub arrows: Vec<Arrow>,
}

/// An edge of a [`Diagram`].
#[derive(Clone, Debug, PartialEq)]
pub struct Arrow {
    /// The indices of the source node and the target node.
    pub ends: (usize, usize),
    /// The text above the arrow.
    pub label: String,
    /// The text below the arrow, such as a probability. An arrow that has it is dashed and
    /// coloured.
    pub annotation: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct NodeLayout {
    x: f64,
    y: f64,
    half_width: f64,
}

impl Diagram {
    /// Renders the diagram as SVG, with `title` as its accessible label.
    pub fn svg(&self, title: &str) -> String {
        let arrows = self.arrows.iter().filter(|a| a.ends.0.max(a.ends.1) < self.nodes.len());
        let arrows: Vec<_> = arrows.collect();
        let columns = assign_columns(self.nodes.len(), &arrows);
        let labels: Vec<_> =
            self.nodes.iter().map(|label| elide_middle(label, MAX_NODE_WIDTH - 20.0)).collect();
        let gap = arrows
            .iter()
            .map(|arrow| estimate_width(&arrow.label) + 36.0)
            .fold(MIN_COLUMN_GAP, f64::max)
            .min(MAX_COLUMN_GAP);
        let height =
            ROW_HEIGHT * columns.iter().map(Vec::len).max().unwrap_or(0) as f64 + 2.0 * MARGIN;

        let mut layouts = vec![NodeLayout::default(); labels.len()];
        let mut x = MARGIN;
        for column in columns.iter().rev() {
            let half_width = column
                .iter()
                .map(|&node| estimate_width(&labels[node]) / 2.0 + 10.0)
                .fold(0.0, f64::max);
            for (row, &node) in column.iter().enumerate() {
                let y = height / 2.0 + ROW_HEIGHT * (row as f64 - (column.len() - 1) as f64 / 2.0);
                layouts[node] = NodeLayout { x: x + half_width, y, half_width };
            }
            x += 2.0 * half_width + gap;
        }
        let mut canvas = Canvas::new((x - gap).max(0.0) + MARGIN, height, title);

        let mut pairs = BTreeMap::<_, Vec<&Arrow>>::new();
        for arrow in arrows {
            let (from, to) = arrow.ends;
            let parallel = pairs.entry((from.min(to), from.max(to))).or_default();
            if !parallel.contains(&arrow) {
                parallel.push(arrow);
            }
        }
        for parallel in pairs.values() {
            for (index, arrow) in parallel.iter().enumerate() {
                let y_offset =
                    PARALLEL_ARROW_SPACING * (index as f64 - (parallel.len() - 1) as f64 / 2.0);
                let points = route_arrow(layouts[arrow.ends.0], layouts[arrow.ends.1], y_offset);
                draw_arrow(&mut canvas, arrow, points, gap);
            }
        }
        for (node, (&NodeLayout { x, y, half_width }, label)) in
            layouts.iter().zip(&labels).enumerate()
        {
            let (background, foreground) =
                if node == 0 { (series_colour(0), "white") } else { ("#eef2f7", TEXT_COLOUR) };
            let corner = (x - half_width, y - NODE_HEIGHT / 2.0);
            let size = (2.0 * half_width, NODE_HEIGHT);
            canvas.draw_rect(
                corner,
                size,
                &(fill_style(background) + r#" rx="8""#),
                &self.nodes[node],
            );
            canvas.draw_text(
                (x, y),
                "middle",
                &(fill_style(foreground) + r#" pointer-events="none""#),
                label,
            );
        }
        canvas.into_svg()
    }
}

/// Groups the nodes into breadth-first layers from node 0, ignoring edge direction. Each further
/// connected component starts a new layer.
fn assign_columns(node_count: usize, arrows: &[&Arrow]) -> Vec<Vec<usize>> {
    let mut columns = Vec::<Vec<usize>>::new();
    let mut is_assigned = vec![false; node_count];
    while let Some(first) = is_assigned.iter().position(|is_assigned| !is_assigned) {
        let last = columns.last().into_iter().flatten();
        let neighbours = last.flat_map(|&node| {
            let both = arrows.iter().flat_map(|arrow| [arrow.ends, (arrow.ends.1, arrow.ends.0)]);
            both.filter(move |ends| ends.0 == node).map(|ends| ends.1)
        });
        let mut column: Vec<_> =
            neighbours.filter(|&node| !std::mem::replace(&mut is_assigned[node], true)).collect();
        if column.is_empty() {
            is_assigned[first] = true;
            column.push(first);
        }
        columns.push(column);
    }
    columns
}

/// Returns a polyline from the side of `from` to the side of `to`, with a horizontal middle segment
/// for the label.
fn route_arrow(from: NodeLayout, to: NodeLayout, y_offset: f64) -> [Point; 4] {
    if from.x == to.x {
        // An edge within one column, or a self-loop, passes over the top of its target.
        let top = to.y - NODE_HEIGHT / 2.0;
        let inset = 0.6 * to.half_width;
        let start = (from.x - inset, from.y - NODE_HEIGHT / 2.0);
        return [start, (start.0, top - 12.0), (to.x + inset, top - 12.0), (to.x + inset, top)];
    }
    let sign = (to.x - from.x).signum();
    let start = (from.x + sign * from.half_width, from.y);
    let end = (to.x - sign * to.half_width, to.y);
    // The middle segment is aligned with the left node, where there is more space.
    let y = if sign > 0.0 { from.y } else { to.y } + y_offset;
    [start, (start.0 + sign * 22.0, y), (end.0 - sign * 22.0, y), end]
}

fn draw_arrow(canvas: &mut Canvas, arrow: &Arrow, points: [Point; 4], gap: f64) {
    let foreground = if arrow.annotation.is_some() { "#c2410c" } else { MUTED_COLOUR };
    canvas.draw_polyline(&points, &stroke_style(foreground, 1.5, arrow.annotation.is_some()));
    let [_, first, last, tip] = points;
    let angle = (last.1 - tip.1).atan2(last.0 - tip.0);
    let arrowhead_corner = |rotation: f64| {
        (tip.0 + 10.0 * (angle + rotation).cos(), tip.1 + 10.0 * (angle + rotation).sin())
    };
    canvas.draw_polyline(
        &[arrowhead_corner(0.4), tip, arrowhead_corner(-0.4)],
        &fill_style(foreground),
    );
    let x = (first.0 + last.0) / 2.0;
    canvas.draw_text(
        (x, first.1 - 10.0),
        "middle",
        &fill_style(TEXT_COLOUR),
        &elide_middle(&arrow.label, gap - 30.0),
    );
    if let Some(annotation) = &arrow.annotation {
        canvas.draw_text((x, first.1 + 10.0), "middle", &fill_style(foreground), annotation);
    }
}
