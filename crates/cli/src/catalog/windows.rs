//! What this Windows machine can record.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::counters::Counter;
use super::providers::{Entry, Keyword, windows_entries};
use crate::terminal::{units, warn};

pub fn providers() -> Vec<Entry> {
    let mut entries = windows_entries();
    let registered = tracesift_etw::registered_providers()
        .inspect_err(|error| warn(format_args!("Registered providers are left out: {error}.")));
    let mut registered = registered.unwrap_or_default();
    registered.sort_by_cached_key(|provider| provider.name.to_lowercase());
    entries.retain(|entry| registered.iter().all(|provider| Some(provider.guid) != entry.guid));
    entries.extend(registered.iter().map(|provider| Entry::provider(&provider.name, provider.guid)));
    entries
}

pub fn add_details(entry: &mut Entry) -> Result<()> {
    let keyword = |tracesift_etw::Keyword { name, description, mask }| Keyword {
        name,
        mask: format!("{mask:#x}"),
        description,
    };
    if let Some(guid) = entry.guid {
        entry.keywords = tracesift_etw::provider_keywords(guid)?.into_iter().map(keyword).collect();
    }
    Ok(())
}

pub fn probes(_binaries: &[PathBuf], _pids: &[u32]) -> Result<Vec<Entry>> {
    bail!("USDT probes exist only on Linux; give a part of a provider's name instead")
}

pub fn counters() -> Result<Vec<Counter>> {
    let counter = |source: tracesift_etw::CounterSource| Counter {
        hardware: source.id != 0,
        can_sample: true,
        intervals: format!(
            "every {} to {}",
            units::count(source.least_interval.into()),
            units::count(source.most_interval.into())
        ),
        name: source.name,
    };
    Ok(tracesift_etw::counter_sources()?.into_iter().map(counter).collect())
}

pub fn why_no_hardware_counters() -> &'static str {
    "Windows offers none in most virtual machines, nor where Hyper-V keeps them for itself; \
     use a physical machine, with Hyper-V and memory integrity turned off"
}
