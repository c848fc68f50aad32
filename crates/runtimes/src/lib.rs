//! Names the code that runtimes compile, and records .NET's events.

pub mod channel;
#[cfg(target_os = "linux")]
mod target;
