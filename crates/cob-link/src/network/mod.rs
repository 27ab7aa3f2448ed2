//! The calibration MLP, which adds a learned correction to a logit.

pub(crate) mod examples;
pub(crate) mod fit;
pub(crate) mod mlp;
mod standardizer;
