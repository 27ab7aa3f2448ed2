//! Random programs and queries, as in White, Lipsey and Heflin, "An Evaluation of Approaches to
//! Train Embeddings for Logical Inference" (2025).
//!
//! ```
//! use cob_datalog::{Program, generate};
//!
//! let program = Program::parse(&generate::program(&generate::ProgramConfig::default(), 1)?)?;
//! let queries = generate::queries(&program, 20, 1, 0)?;
//! assert_eq!(queries.len(), 20);
//! # Ok::<(), cob_datalog::Error>(())
//! ```

mod programs;
mod queries;

pub use self::programs::{ProgramConfig, program};
pub(crate) use self::queries::MaterializedModel;
pub use self::queries::queries;
