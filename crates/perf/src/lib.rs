//! Records with Linux perf_event into a tracesift trace.
//!
//! A plan becomes `sources` of events. `events` opens them, `kernel` drains their rings in time order, and
//! `track` turns the `records` into rows. `bpf` copies whole stacks and paths where that is allowed.
//!
//! [`mod@file`] reads the same records from a perf.data, on any system.

#[cfg(target_os = "linux")]
mod bpf;
#[cfg(target_os = "linux")]
mod capabilities;
#[cfg(target_os = "linux")]
mod error;
#[cfg(target_os = "linux")]
mod events;
pub mod file;
#[cfg(target_os = "linux")]
mod kernel;
#[cfg(target_os = "linux")]
mod recorder;
// Other systems have no use for what only a ring needs.
#[cfg_attr(not(target_os = "linux"), allow(unused))]
mod records;
#[cfg(target_os = "linux")]
mod sizes;
#[cfg(target_os = "linux")]
mod sources;
#[cfg(target_os = "linux")]
mod track;

#[cfg(target_os = "linux")]
pub use capabilities::{Capabilities, capabilities};
#[cfg(target_os = "linux")]
pub use error::Error;
#[cfg(target_os = "linux")]
pub use kernel::{checked, wait_for};
#[cfg(target_os = "linux")]
pub use recorder::{DEFAULT_RATE_HZ, Recorder, Scope};
#[cfg(target_os = "linux")]
pub use sources::{Counter, Listed, counters, providers, usdt_probes};
