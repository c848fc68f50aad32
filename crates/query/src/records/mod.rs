//! Answers that come from the records themselves rather than from trees of their stacks.

mod breakdown;
mod events;
mod files;
mod slices;
mod slot_sums;
mod timeline;
mod values;
mod waits;
mod weigh;

pub use breakdown::Grouping;
pub use events::EventFilter;
pub use slices::{Detail, Slice};
pub(crate) use slot_sums::EraSums;
pub use timeline::{Bins, ThreadState};
pub use values::{FieldText, FieldsJson};
