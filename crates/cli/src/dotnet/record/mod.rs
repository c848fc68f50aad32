//! The commands that work on live processes.

mod agent_options;
mod attach;
pub mod env;
mod recording;
pub mod sessions;
pub mod start;
pub mod statics;
pub mod trace;
mod watcher;
