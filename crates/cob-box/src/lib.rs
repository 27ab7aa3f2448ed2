//! Box embeddings: equations 4 to 14 of COB-LM, which follow Query2Box.
//!
//! An entity is embedded as a point and a query as a [`Region`], an axis-aligned box. A projection
//! translates and enlarges a box, an intersection merges several boxes into a smaller one, and the
//! entities nearest to the final box are the predicted answers. A [`BoxTrainer`] learns a
//! [`BoxModel`] from a graph. The model implements [`cob_kg::Engine`] and returns the [`Chain`] of
//! boxes for the steps of a query.
//!
//! The feature `proptest` adds the module `strategy`, for property tests of the geometry.
//!
//! ```
//! use std::sync::Arc;
//!
//! use cob_box::{BoxConfig, BoxTrainer};
//! use cob_box::compute::Device;
//! use cob_box::kg::{Dataset, Engine, Query};
//!
//! let data = Dataset::from_triples([
//!     ("ada", "lives_in", "london"),
//!     ("emmy", "lives_in", "erlangen"),
//!     ("london", "part_of", "england"),
//!     ("erlangen", "part_of", "germany"),
//! ]);
//! let config = BoxConfig { dim: 32, batch: 32, ..BoxConfig::default() };
//! let mut trainer = BoxTrainer::new(Arc::new(data.observed()), config, &Device::cpu())?;
//! trainer.run(300)?;
//!
//! let query = Query::parse("answer(X) :- lives_in(ada, C), part_of(C, X).", data.vocabulary())?;
//! let (best, _) = trainer.model().top(&[&query], &[&[]], 1)?[0][0];
//! assert_eq!(data.vocabulary().entity_name(best), "england");
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```

mod batch;
mod chain;
mod config;
mod embed;
mod engine;
mod error;
mod file;
mod geometry;
mod gradient;
mod grow;
mod intersection;
mod model;
mod objective;
#[cfg(feature = "proptest")]
pub mod strategy;
mod trainer;

pub use chain::{Chain, Link};
pub use cob_compute as compute;
pub use cob_kg as kg;
pub use config::{BoxConfig, Negatives, Optimisation};
pub use error::{BoxError, Result};
pub use geometry::Region;
pub use model::BoxModel;
pub use trainer::BoxTrainer;
