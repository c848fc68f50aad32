//! The trackers that every source shares. They know no operating system.

mod address_space;
mod builder;
mod event_patterns;
mod targets;
mod waits;

pub use address_space::Mapping;
pub use builder::{Builder, Space};
pub use event_patterns::EventPatterns;
pub use targets::Targets;
