//! Integration tests of the `cob` binary.
#![cfg(test)]

mod bad_input;
mod common;
mod datalog;
#[cfg(unix)]
mod documentation;
mod dropped;
mod faults;
#[cfg(target_os = "linux")]
mod file_systems;
mod interface;
#[cfg(target_os = "linux")]
mod limits;
mod link;
mod memory;
#[cfg(all(feature = "lm", target_os = "linux", target_env = "gnu"))]
mod openmp;
#[cfg(target_os = "linux")]
mod out_of_memory;
mod paper;
mod query_files;
mod rdf_terms;
mod replace;
mod report;
#[cfg(unix)]
mod signals;
mod user_input;
