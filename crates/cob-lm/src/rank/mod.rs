//! The default form: an entity is one token, and one decoder step ranks the answers.

mod calibration;
mod calibration_fit;
mod embedding;
mod example;
mod head;
mod holdout;
mod input;
mod loss;
mod names;
mod network;
mod reranker;
mod scoring;
mod shortlist;

pub use calibration::Calibration;
pub(crate) use calibration_fit::fit_calibration;
pub(crate) use example::RankingExample;
pub(crate) use holdout::HoldoutSampler;
pub use holdout::HoldoutTask;
pub(crate) use input::InputBuilder;
pub(crate) use names::NameEmbeddings;
pub(crate) use network::Ranker;
