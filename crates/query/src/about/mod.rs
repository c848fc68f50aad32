//! What a trace holds as a whole, and what it lacks.

mod census;
mod facts;
mod gaps;
mod lookup;
mod remedies;
mod runtimes;

pub use census::{Census, EventKind, WeightChoice};
pub use gaps::Gap;
