//! The multilayer perceptron: batched on a device, or one example at a time on the host.

pub(crate) mod host;
pub(crate) mod network;
pub(crate) mod trainer;
