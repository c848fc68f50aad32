//! Runs a recording: targets, stop conditions and the output file.
//!
//! A [`Request`] becomes a [`Recording`], in this process or in the [`background`]. The folders `linux`
//! and `windows` hold the same modules with the same items; everything else is written once.

pub mod background;
mod destination;
pub mod emulate;
pub mod launch;
pub mod output;
pub mod process;
mod recording;
mod request;
pub mod response_file;
pub mod session;
pub mod words;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;

pub use destination::{Delivery, Destination, Format, Place};
#[cfg(target_os = "linux")]
pub use os::account;
#[cfg(windows)]
pub use os::elevation;
pub use os::{signals, wait};
pub use recording::{Finished, Progress, Recording, Stop, TargetProcess};
pub use request::{Minidumps, Request, Target, Until};
