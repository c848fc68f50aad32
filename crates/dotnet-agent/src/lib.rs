//! The CLR profiler that tracesift loads into a .NET process, and the [`protocol`] it speaks.
//!
//! `clr` wraps the runtime's interfaces, `values` copies arguments and results out of its memory, [`il`]
//! rewrites method bodies, and `profiler` turns the runtime's callbacks into events.

#[cfg(target_arch = "x86_64")]
mod clr;
pub mod il;
#[cfg(target_arch = "x86_64")]
mod profiler;
pub mod protocol;
#[cfg(target_arch = "x86_64")]
mod values;

#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
pub use profiler::get_class_object;

/// This crate as a shared library for the runtime to load. Empty on processors other than x86-64.
#[cfg(not(shared_library))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.bin"));
