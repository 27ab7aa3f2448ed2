//! Tests of the public API.
#![cfg(test)]

mod answering;
mod common;
mod files;
mod geometry;
mod training;
mod warm_start;
