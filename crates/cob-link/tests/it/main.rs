//! Integration tests of the link engine.
#![cfg(test)]

mod common;
mod confident_rules;
mod explanations;
mod files;
mod propagation;
mod training;
