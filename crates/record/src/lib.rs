//! Runs a recording: targets, stop conditions and the output file.
//!
//! `linux` and `windows` hold the same modules with the same items. Everything else is written once.

pub mod launch;
pub mod output;
pub mod process;
pub mod session;
pub mod words;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;

pub use os::{signals, wait};
