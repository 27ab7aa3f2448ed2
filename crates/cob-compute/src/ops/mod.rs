//! The operations of a `Device`. Each validates its arguments, allocates its outputs and calls a
//! back end's kernel, which may therefore trust every size and index.

mod boxes;
mod complex;
mod dense;
mod distance;
mod rank;
mod rows;
mod training;
mod warm_start;
