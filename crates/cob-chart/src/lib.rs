//! Small charts and diagrams as SVG, without scripts or external resources. The output can be saved
//! as a file or embedded in an HTML page. All text is escaped.
//!
//! ```
//! use cob_chart::{Chart, Series};
//!
//! let chart = Chart { title: "Test MRR".into(), ..Chart::default() };
//! let series = [Series { name: "link".into(), values: vec![Some(53.1), None] }];
//! let svg = chart.columns(&["1p", "<2p>"], &series);
//! assert!(svg.starts_with("<svg") && svg.contains("&lt;2p&gt;"));
//! ```

mod axis;
mod canvas;
mod chart;
mod diagram;

pub use canvas::escape;
pub use chart::{Chart, Series};
pub use diagram::{Arrow, Diagram};
