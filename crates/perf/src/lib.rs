//! Records with Linux perf_event into a tracesift trace.
//!
//! A plan becomes `sources` of events. `kernel` opens them and drains their rings in time order, and
//! `track` turns the records into rows. `deep` copies whole stacks where BPF is allowed.
#![cfg(target_os = "linux")]

mod capabilities;
mod deep;
mod error;
mod kernel;
mod recorder;
mod sizes;
mod sources;
mod track;

pub use capabilities::{Capabilities, capabilities};
pub use error::Error;
pub use recorder::{DEFAULT_RATE_HZ, Recorder, Scope};
pub use sources::{Counter, Listed, counters, providers, usdt_probes};
