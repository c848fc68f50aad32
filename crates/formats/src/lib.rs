//! Opens every file that tracesift reads, and writes its exports.

pub mod copy;
pub mod export;
mod open;

pub use open::{OpenError, Options, Problem, open, open_etl};
