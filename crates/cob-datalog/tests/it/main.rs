//! The engine as a dependent uses it.
#![cfg(test)]

mod agreement;
mod arithmetic;
mod arithmetic_reference;
mod common;
mod comparisons;
mod graphs;
mod guides;
mod language;
mod limits;
mod proofs;
mod published;
mod reference;
