//! Column, bar and line charts.

use crate::axis::Axis;
use crate::canvas::{
    Canvas, GRID_COLOUR, MUTED_COLOUR, Point, TEXT_COLOUR, elide_middle, estimate_width,
    fill_style, series_colour, stroke_style,
};

const MARGIN_TOP: f64 = 62.0;
const MARGIN_RIGHT: f64 = 20.0;
const MARGIN_BOTTOM: f64 = 44.0;
const MARGIN_LEFT: f64 = 46.0;
const BAR_HEIGHT: f64 = 13.0;
/// A line with at most this many points gets a marker at each point.
const MAX_MARKED_POINTS: usize = 16;

/// The settings that all chart types share. Axes start at zero, and non-finite values are omitted.
///
/// ```
/// use cob_chart::{Chart, Series};
///
/// let chart = Chart { title: "Loss".into(), size: (400.0, 200.0), ..Chart::default() };
/// let series = [Series { name: "box".into(), values: vec![(0.0, 2.0), (100.0, 0.5)] }];
/// assert!(chart.lines(&series, false).contains(r#"viewBox="0 0 400 200""#));
/// ```
#[derive(Clone, Debug)]
pub struct Chart {
    /// The title: the measured quantity and its unit.
    pub title: String,
    /// The label of the x axis.
    pub x_label: String,
    /// The width and height in pixels. A bar chart computes its own height.
    pub size: (f64, f64),
}

/// A sequence of values with one colour and one legend entry.
#[derive(Clone, Debug)]
pub struct Series<T> {
    /// The legend label. A series with an empty name has no legend entry.
    pub name: String,
    /// One value for each category, or the points of a line.
    pub values: Vec<T>,
}

impl Default for Chart {
    fn default() -> Self {
        Self { title: String::new(), x_label: String::new(), size: (720.0, 300.0) }
    }
}

/// One finite value of a column or bar chart.
struct Cell {
    category_index: usize,
    series_index: usize,
    value: f64,
}

fn finite_cells(series: &[Series<Option<f64>>]) -> impl Iterator<Item = Cell> {
    series.iter().enumerate().flat_map(|(series_index, series)| {
        series.values.iter().enumerate().filter_map(move |(category_index, value)| {
            Some(Cell { category_index, series_index, value: value.filter(|v| v.is_finite())? })
        })
    })
}

impl Chart {
    /// Renders a column chart with one group for each category and one column for each series.
    pub fn columns(&self, categories: &[&str], series: &[Series<Option<f64>>]) -> String {
        let (width, height) = self.size;
        let y_axis = Axis::from_values(
            finite_cells(series).map(|cell| cell.value),
            height - MARGIN_BOTTOM,
            MARGIN_TOP,
        );
        let mut canvas = self.create_canvas(height, series);
        self.draw_grid(&mut canvas, &y_axis);
        let group_size = (width - MARGIN_LEFT - MARGIN_RIGHT) / categories.len() as f64;
        let column_width = (0.78 * group_size / series.len() as f64).min(36.0);
        let group_centre = |category: usize| MARGIN_LEFT + group_size * (category as f64 + 0.5);
        for (index, category) in categories.iter().enumerate() {
            let position = (group_centre(index), height - MARGIN_BOTTOM + 14.0);
            canvas.draw_text(
                position,
                "middle",
                &fill_style(TEXT_COLOUR),
                &elide_middle(category, group_size),
            );
        }
        for cell in finite_cells(series).filter(|cell| cell.category_index < categories.len()) {
            let Cell { category_index, series_index, value } = cell;
            let x = group_centre(category_index)
                + column_width * (series_index as f64 - series.len() as f64 / 2.0);
            let y = y_axis.to_pixel(value);
            let tooltip = format!("{}: {value:.1}", series[series_index].name);
            let style = fill_style(series_colour(series_index));
            canvas.draw_rect(
                (x, y),
                (0.92 * column_width, y_axis.to_pixel(0.0) - y),
                &style,
                &tooltip,
            );
        }
        canvas.into_svg()
    }

    /// Renders a horizontal bar chart with value labels, which suits long category names.
    ///
    /// ```
    /// use cob_chart::{Chart, Series};
    ///
    /// let series = [Series { name: "MRR".into(), values: vec![Some(33.52)] }];
    /// assert!(Chart::default().bars(&["Full model"], &series).contains(">33.5<"));
    /// ```
    pub fn bars(&self, categories: &[&str], series: &[Series<Option<f64>>]) -> String {
        let group_size = BAR_HEIGHT * series.len() as f64 + 10.0;
        let width = self.size.0;
        let height = MARGIN_TOP + group_size * categories.len() as f64 + MARGIN_BOTTOM;
        let label_width = categories.iter().map(|name| estimate_width(name)).fold(0.0, f64::max);
        let origin_x = label_width.min(width / 2.0) + 20.0;
        let x_axis = Axis::from_values(
            finite_cells(series).map(|cell| cell.value),
            origin_x,
            width - MARGIN_RIGHT - 24.0,
        );
        let mut canvas = self.create_canvas(height, series);
        for (x, label) in x_axis.ticks() {
            canvas.draw_polyline(
                &[(x, MARGIN_TOP), (x, height - MARGIN_BOTTOM)],
                &stroke_style(GRID_COLOUR, 1.0, false),
            );
            canvas.draw_text(
                (x, height - MARGIN_BOTTOM + 14.0),
                "middle",
                &fill_style(MUTED_COLOUR),
                &label,
            );
        }
        let group_centre = |category: usize| MARGIN_TOP + group_size * (category as f64 + 0.5);
        for (index, category) in categories.iter().enumerate() {
            let label = elide_middle(category, width / 2.0);
            canvas.draw_text(
                (origin_x - 8.0, group_centre(index)),
                "end",
                &fill_style(TEXT_COLOUR),
                &label,
            );
        }
        for cell in finite_cells(series).filter(|cell| cell.category_index < categories.len()) {
            let Cell { category_index, series_index, value } = cell;
            let x = x_axis.to_pixel(value);
            let y = group_centre(category_index)
                + BAR_HEIGHT * (series_index as f64 - series.len() as f64 / 2.0);
            let style = fill_style(series_colour(series_index));
            canvas.draw_rect((origin_x, y), (x - origin_x, BAR_HEIGHT - 1.0), &style, "");
            canvas.draw_text(
                (x + 4.0, y + BAR_HEIGHT / 2.0),
                "start",
                &fill_style(MUTED_COLOUR),
                &format!("{value:.1}"),
            );
        }
        canvas.into_svg()
    }

    /// Renders a line chart. If `diagonal` is true, both axes extend to at least 1 and a dashed
    /// line marks y = x.
    pub fn lines(&self, series: &[Series<(f64, f64)>], diagonal: bool) -> String {
        let (width, height) = self.size;
        let all_points = series.iter().flat_map(|series| series.values.iter().copied());
        let all_points = all_points.chain(diagonal.then_some((1.0, 1.0)));
        let x_axis = Axis::from_values(
            all_points.clone().map(|point| point.0),
            MARGIN_LEFT,
            width - MARGIN_RIGHT,
        );
        let y_axis =
            Axis::from_values(all_points.map(|point| point.1), height - MARGIN_BOTTOM, MARGIN_TOP);
        let mut canvas = self.create_canvas(height, series);
        self.draw_grid(&mut canvas, &y_axis);
        for (x, label) in x_axis.ticks() {
            canvas.draw_text(
                (x, height - MARGIN_BOTTOM + 14.0),
                "middle",
                &fill_style(MUTED_COLOUR),
                &label,
            );
        }
        let to_pixel = |&(x, y): &Point| (x_axis.to_pixel(x), y_axis.to_pixel(y));
        if diagonal {
            canvas.draw_polyline(
                &[to_pixel(&(0.0, 0.0)), to_pixel(&(1.0, 1.0))],
                &stroke_style(MUTED_COLOUR, 1.0, true),
            );
        }
        for (index, series) in series.iter().enumerate() {
            let finite = series.values.iter().filter(|(x, y)| x.is_finite() && y.is_finite());
            let points: Vec<_> = finite.map(to_pixel).collect();
            canvas.draw_polyline(&points, &stroke_style(series_colour(index), 2.0, false));
            for (x, y) in points.iter().filter(|_| points.len() <= MAX_MARKED_POINTS) {
                canvas.draw_rect(
                    (x - 3.5, y - 3.5),
                    (7.0, 7.0),
                    &(fill_style(series_colour(index)) + r#" rx="4""#),
                    "",
                );
            }
        }
        canvas.into_svg()
    }

    /// Creates a canvas that has the title, the legend and the label of the x axis.
    fn create_canvas<T>(&self, height: f64, series: &[Series<T>]) -> Canvas {
        let width = self.size.0;
        let mut canvas = Canvas::new(width, height, &self.title);
        let bold = fill_style(TEXT_COLOUR) + r#" font-size="14" font-weight="600""#;
        canvas.draw_text((12.0, 18.0), "start", &bold, &self.title);
        canvas.draw_text(
            (width / 2.0, height - 12.0),
            "middle",
            &fill_style(MUTED_COLOUR),
            &self.x_label,
        );
        let mut x = 12.0;
        for (index, series) in
            series.iter().enumerate().filter(|(_, series)| !series.name.is_empty())
        {
            canvas.draw_rect((x, 35.0), (10.0, 10.0), &fill_style(series_colour(index)), "");
            canvas.draw_text((x + 15.0, 40.0), "start", &fill_style(TEXT_COLOUR), &series.name);
            x += estimate_width(&series.name) + 32.0;
        }
        canvas
    }

    /// Draws a labelled horizontal grid line at each tick of `y_axis`.
    fn draw_grid(&self, canvas: &mut Canvas, y_axis: &Axis) {
        for (y, label) in y_axis.ticks() {
            canvas.draw_polyline(
                &[(MARGIN_LEFT, y), (self.size.0 - MARGIN_RIGHT, y)],
                &stroke_style(GRID_COLOUR, 1.0, false),
            );
            canvas.draw_text((MARGIN_LEFT - 8.0, y), "end", &fill_style(MUTED_COLOUR), &label);
        }
    }
}
