//! COB-LM, a T5 fused with the chain of boxes, from `cob-lm`.
//!
//! A build without the feature `lm` preserves the engine's settings and files, but cannot run it.

#[cfg(not(feature = "lm"))]
mod disabled;
#[cfg(feature = "lm")]
mod enabled;
mod profile;

#[cfg(not(feature = "lm"))]
pub use disabled::{LmAdapter, LmConfig};
#[cfg(feature = "lm")]
pub use enabled::{LmAdapter, LmConfig, load_language_model};
