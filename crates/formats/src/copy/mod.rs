//! Traces made of other traces: a part of one, or several as one.

mod combine;
mod copier;
mod subset;

pub use combine::{Combiner, recording_id};
pub use subset::subset;
