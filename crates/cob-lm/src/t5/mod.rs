//! T5, with its tensors named as in Hugging Face's checkpoints.

mod attention;
mod bias;
mod config;
mod decoder;
mod encoder;
mod generate;
mod layers;
mod model;

pub(crate) use config::T5Config;
pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;
pub use model::T5;
pub(crate) use model::WORD_EMBEDDINGS;
