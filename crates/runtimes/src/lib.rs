//! Names the code that runtimes compile, and records .NET's events.
//!
//! [`channel`] talks to a .NET process, and [`nettrace`] decodes what it sends. [`code`] reads what other
//! runtimes write about their code, and names frames by it. On Linux, `Runtimes` does all that for the
//! targets of a recording.

#[cfg(target_os = "linux")]
mod bundle;
pub mod channel;
pub mod code;
#[cfg(target_os = "linux")]
mod live;
pub mod nettrace;
#[cfg(target_os = "linux")]
mod target;

#[cfg(target_os = "linux")]
pub use self::{bundle::bundled_files, live::Runtimes, target::perf_map_left_by};
