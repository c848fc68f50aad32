//! Records with a private real-time ETW session. On other systems this crate is empty.
//!
//! The session's events go through the filter, the writer and the converter of `tracesift-etl`, just as
//! those of a file do. This crate only calls Windows.
#![cfg(windows)]

mod buffers;
mod catalog;
mod consumer;
mod counters;
mod dotnet;
mod error;
mod kernel;
mod lease;
mod merge;
mod providers;
mod recorder;
mod session;
mod sink;
mod system;

pub use catalog::{
    CounterSource, Keyword, RegisteredProvider, counter_sources, provider_keywords, registered_providers,
};
pub use error::{Call, Error};
pub use recorder::{Recorder, Settings};
pub use sink::EtlOutput;
pub use system::{enable_debug_privilege, is_elevated};

/// What this machine allows.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// Such as `10.0.22631`.
    pub windows_version: String,
    /// The machine-wide rate, which a recording without `--rate` uses.
    pub rate_hz: u32,
    /// The names of the CPU counters.
    pub counters: Vec<String>,
}

/// Fails if nothing can be recorded at all.
pub fn capabilities() -> Result<Capabilities, Error> {
    system::check_version()?;
    system::enable_profile_privilege()?;
    let counters =
        counter_sources().unwrap_or_default().into_iter().filter(|source| source.id != lease::TIMER);
    Ok(Capabilities {
        windows_version: system::version().map(|part| part.to_string()).join("."),
        rate_hz: kernel::TIMER_UNITS_A_SECOND / lease::interval(lease::TIMER)?.max(1),
        counters: counters.map(|source| source.name).collect(),
    })
}

/// Turns the failure of a part that the recording can do without into a notice.
fn tolerate<T>(
    is_required: bool,
    info: &mut tracesift_trace::Info,
    result: Result<T, Error>,
) -> Result<Option<T>, Error> {
    match result {
        Err(error) if !is_required => {
            info.notice(format!("Part of the plan was skipped: {error}."), "");
            Ok(None)
        }
        result => result.map(Some),
    }
}
