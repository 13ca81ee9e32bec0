//! keyfold's inner loops.
//!
//! The kernel decides nothing and words no error. It gives `None` for a batch that is unusual or
//! bad, and Python then reads that batch by itself.

pub mod collect;
pub mod columns;
pub mod delimited;
pub mod fold;
pub mod json;
pub mod lines;
pub mod numbers;
pub mod partitioner;
#[cfg(feature = "python")]
mod python;
pub mod spaces;
pub mod tables;
pub mod tokens;
pub mod values;
pub mod vocabulary;
pub mod words;
