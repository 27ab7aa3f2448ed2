//! Exact answering, query sampling and metrics.

pub(crate) mod calibration;
pub(crate) mod case;
pub(crate) mod case_file;
pub(crate) mod engine;
pub(crate) mod exact;
pub(crate) mod metrics;
pub(crate) mod open_book;
pub(crate) mod proof;
pub(crate) mod protocol;
pub(crate) mod rank;
pub(crate) mod tally;
pub(crate) mod top_k;
pub(crate) mod walk;
