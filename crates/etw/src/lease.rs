//! Runs a session, and leaves the machine as it was.
//!
//! Sampling intervals belong to the whole machine, and both they and sessions outlive a killed process, up
//! to the next boot. So a session's name says who owns it and what the intervals were. That record lasts
//! exactly as long as the damage, and needs no file that another user could forge.

use std::collections::BTreeMap;
use std::fmt;

use windows_sys::Win32::System::Diagnostics::Etw::{CONTROLTRACE_HANDLE, TraceSampledProfileIntervalInfo};

use crate::error::{Call, Error};
use crate::session::{self, Lost, MACHINE};
use crate::system;

/// The profile source of the timer. Its interval is in units of 100 ns.
pub const TIMER: u32 = 0;

/// By profile source.
pub type Intervals = BTreeMap<u32, u32>;

/// As in `tracesift_4812_1dc2f6a0c3b9e10_0=10000`.
#[derive(Debug, PartialEq)]
struct Name {
    pid: u32,
    created: u64,
    originals: Intervals,
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "tracesift_{}_{:x}", self.pid, self.created)?;
        self.originals.iter().try_for_each(|(source, interval)| write!(formatter, "_{source}={interval}"))
    }
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix("tracesift_")?.split('_');
        let (pid, created) = (parts.next()?.parse().ok()?, u64::from_str_radix(parts.next()?, 16).ok()?);
        let original = |part: &str| {
            let (source, interval) = part.split_once('=')?;
            Some((source.parse().ok()?, interval.parse().ok()?))
        };
        let name = Self { pid, created, originals: parts.map(original).collect::<Option<_>>()? };
        (name.originals.contains_key(&TIMER) && name.to_string() == text).then_some(name)
    }
}

pub struct Lease {
    pub name: String,
    pub handle: CONTROLTRACE_HANDLE,
    /// The intervals in force. They differ from the wanted ones if Windows has limits, or they are shared.
    pub intervals: Intervals,
    /// Whether another recording had the timer first.
    pub shares_timer: bool,
    /// The session's name and what to put back, until it has ended.
    duty: Option<Name>,
}

impl Lease {
    /// Sets the `wanted` interval of each source that has one, then calls `start` with the session's name.
    pub fn take(
        wanted: &BTreeMap<u32, Option<u32>>,
        start: impl FnOnce(&str, &Intervals) -> Result<CONTROLTRACE_HANDLE, Error>,
    ) -> Result<Self, Error> {
        system::exclusively(|| {
            let shared = clear_orphans();
            let original = |&source: &u32| {
                Ok((source, shared.get(&source).map_or_else(|| interval(source), |&known| Ok(known))?))
            };
            let originals = wanted.keys().map(original).collect::<Result<_, Error>>()?;
            let duty = Name { pid: std::process::id(), created: system::own_creation_time(), originals };
            let name = duty.to_string();
            let started =
                apply(wanted, &shared).and_then(|intervals| Ok((start(&name, &intervals)?, intervals)));
            let (handle, intervals) = started.inspect_err(|_| restore(&duty.originals, &shared))?;
            Ok(Self { name, handle, intervals, shares_timer: shared.contains_key(&TIMER), duty: Some(duty) })
        })
    }

    /// Stops the session, and puts back the intervals that no other recording uses.
    pub fn end(&mut self) -> Result<Lost, Error> {
        let Some(duty) = self.duty.take() else { return Ok(Lost::default()) };
        system::exclusively(|| {
            let lost = session::stop(&self.name);
            let others = ours().filter(|name| *name != duty).flat_map(|name| name.originals);
            restore(&duty.originals, &others.collect());
            lost
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

fn ours() -> impl Iterator<Item = Name> {
    session::names().into_iter().filter_map(|name| Name::parse(&name))
}

/// Undoes what killed recorders left. Returns the original intervals of the sources that live ones use.
fn clear_orphans() -> Intervals {
    let (orphans, alive): (Vec<_>, Vec<_>) =
        ours().partition(|name| system::has_ended(name.pid, Some(name.created)));
    let shared = alive.into_iter().flat_map(|name| name.originals).collect();
    for orphan in orphans {
        restore(&orphan.originals, &shared);
        let _ = session::stop(&orphan.to_string());
    }
    shared
}

/// A shared source keeps its interval: a change would falsify the other recording's times.
fn apply(wanted: &BTreeMap<u32, Option<u32>>, shared: &Intervals) -> Result<Intervals, Error> {
    let in_force = |(&source, &wanted): (&u32, &Option<u32>)| {
        if let Some(wanted) = wanted.filter(|_| !shared.contains_key(&source)) {
            set_interval(source, wanted)?;
        }
        Ok((source, interval(source)?))
    };
    wanted.iter().map(in_force).collect()
}

fn restore(originals: &Intervals, in_use: &Intervals) {
    for (&source, &original) in originals.iter().filter(|(source, _)| !in_use.contains_key(source)) {
        if interval(source).ok() != Some(original) {
            let _ = set_interval(source, original);
        }
    }
}

pub fn interval(source: u32) -> Result<u32, Error> {
    let mut setting = [source, 0];
    Call::Interval.check(session::get(MACHINE, TraceSampledProfileIntervalInfo, &mut setting).0)?;
    Ok(setting[1])
}

fn set_interval(source: u32, interval: u32) -> Result<(), Error> {
    Call::Interval.check(session::set(MACHINE, TraceSampledProfileIntervalInfo, &[source, interval]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_we_write_are_taken_for_ours() {
        let name = Name { pid: 42, created: 0x1dc, originals: [(0, 10_000), (19, 65_536)].into() };
        assert_eq!(Name::parse(&name.to_string()), Some(name));
        for foreign in [
            "tracesift",
            "tracesift_42_1dc",
            "tracesift_42_1dc_0=1_x",
            "tracesift_+42_1dc_0=1",
            "NT Kernel Logger",
        ] {
            assert_eq!(Name::parse(foreign), None, "{foreign}");
        }
    }
}
