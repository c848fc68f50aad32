//! Writes a trace in the formats of other tools.

mod collapsed;

pub use collapsed::collapsed;
