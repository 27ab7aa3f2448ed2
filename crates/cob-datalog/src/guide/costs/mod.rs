//! The default guide: a learned cost model for tabled search.

mod examples;
mod model;
mod train;

pub(crate) use self::model::LearnedCostModel;
pub(super) use self::model::{CostNetwork, OUTPUT_COUNT};
pub(super) use self::train::train_cost_network;
