//! COB-LM: T5 fused with a chain of boxes. The encoder reads a query's steps and the retrieved
//! triples, and a gated cross-attention layer fuses the query's boxes into its output.
//!
//! By default, each entity is one token, computed from its box and its name, and one decoder step
//! corrects the ranking of a [`Prior`]. A [`HoldoutTask`] trains that correction on answers that
//! the prior has not memorised. With [`LmConfig::paper`], entities are decimal ids, and the decoder
//! generates the answers as text.
//!
//! An [`LmTrainer`] fine-tunes a [`BaseModel`] into an [`LmModel`]. This is the only crate that
//! uses libtorch.
//!
//! ```
//! use std::sync::Arc;
//!
//! use cob_lm::boxes::{BoxConfig, BoxTrainer, compute::Device};
//! use cob_lm::kg::{Dataset, Engine, Query};
//! use cob_lm::{BaseModel, LmConfig, LmDevice, LmTrainer};
//!
//! let triples = [("Peru", "borders", "Chile"), ("Chile", "capital", "Santiago")];
//! let graph = Arc::new(Dataset::from_triples(triples).observed());
//! let mut boxes = BoxTrainer::new(graph.clone(), BoxConfig::default(), &Device::cpu())?;
//! boxes.run(20)?;
//!
//! let config = LmConfig::default();
//! # let config = LmConfig { base: "../../fixtures/tiny-t5".into(), ..config };
//! let base = BaseModel::fetch(&config.base)?;
//! let boxes = Arc::new(boxes.into_model());
//! let mut trainer = LmTrainer::new(graph.clone(), boxes, &base, config, LmDevice::Auto)?;
//! for update in 0..10 {
//!     trainer.step(f64::from(update) / 10.0)?;
//! }
//! let model = trainer.finish(&[])?;
//!
//! let query = Query::parse(r#"answer(X) :- capital("Chile", X)."#, graph.vocabulary())?;
//! let best = model.engine(&graph).top(&[&query], &[&[]], 1)?[0][0].0;
//! assert_eq!(graph.vocabulary().entity_name(best), "Santiago");
//! # Ok::<(), cob_lm::kg::EngineError>(())
//! ```

mod adam;
mod base;
mod batch;
mod batch_sampler;
mod box_features;
mod config;
mod device;
mod engine;
mod error;
mod files;
mod fusion;
mod hub;
mod limits;
mod metadata;
mod model;
mod packing;
mod prior;
mod query_sampler;
mod rank;
mod relaxation;
mod source;
mod t5;
mod tensor_file;
mod tensor_ops;
mod text;
mod tokenizer;
mod trainer;
mod weights;

pub use base::BaseModel;
pub use cob_box as boxes;
pub use cob_kg as kg;
pub use config::{Form, LmConfig, Precision};
pub use device::{LmDevice, Runtime, get_runtime_info, set_threads};
pub use engine::LmEngine;
pub use error::LmError;
pub use model::LmModel;
pub use prior::Prior;
pub use rank::{Calibration, HoldoutTask};
pub use t5::T5;
pub use tokenizer::Tokenizer;
pub use trainer::LmTrainer;
