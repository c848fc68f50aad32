//! The trackers that every source shares. They know no operating system.

mod address_space;
mod builder;
mod targets;
mod waits;

pub use address_space::Mapping;
pub use builder::{Builder, Space};
pub use targets::Targets;
