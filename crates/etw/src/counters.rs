//! Turns the plan's CPU counters on.

use tracesift_plan::counters::etw_name;
use tracesift_plan::{Counters, system};
use tracesift_trace::Info;
use windows_sys::Win32::System::Diagnostics::Etw::{
    CONTROLTRACE_HANDLE, TracePmcCounterListInfo, TracePmcEventListInfo, TraceProfileSourceConfigInfo,
};

use crate::catalog::{CounterSource, counter_sources};
use crate::error::{Call, Error};
use crate::session::{self, MACHINE};
use crate::tolerate;

/// The plan's counters as this machine's profile sources.
#[derive(Default)]
pub struct Selection {
    /// Each with its interval, unless the machine's is to stay.
    pub sampled: Vec<(CounterSource, Option<u32>)>,
    /// In the order of the values that events will carry.
    pub gathered: Vec<CounterSource>,
}

impl Selection {
    pub fn resolve(counters: &Counters, info: &mut Info) -> Result<Self, Error> {
        let mut selection = Self::default();
        if counters.is_empty() {
            return Ok(selection);
        }
        let sources = tolerate(counters.strict, info, counter_sources())?.unwrap_or_default();
        let find = |name: &str| {
            let is_called =
                |wanted: &str| sources.iter().find(|source| source.name.eq_ignore_ascii_case(wanted));
            is_called(name)
                .or_else(|| is_called(etw_name(name)))
                .ok_or_else(|| Error::UnknownCounter(name.to_owned()))
        };
        for counter in &counters.sampled {
            let Some(source) = tolerate(counters.strict, info, find(&counter.name))? else { continue };
            let (least, most) = (source.least_interval, source.most_interval);
            let checked = |interval: u64| {
                let interval =
                    u32::try_from(interval).ok().filter(|interval| (least..=most).contains(interval));
                interval.ok_or_else(|| Error::CounterInterval { name: source.name.clone(), least, most })
            };
            selection.sampled.push((source.clone(), counter.interval.map(checked).transpose()?));
        }
        for name in &counters.gathered {
            selection.gathered.extend(tolerate(counters.strict, info, find(name))?.cloned());
        }
        Ok(selection)
    }

    /// Chooses the sources that a session will sample. It has to come before that session's keywords.
    pub fn choose_sampled(&self) -> Result<(), Error> {
        if self.sampled.is_empty() {
            return Ok(());
        }
        let ids: Vec<u32> = self.sampled.iter().map(|(source, _)| source.id).collect();
        Call::Counters.check(session::set(MACHINE, TraceProfileSourceConfigInfo, &ids))
    }

    /// Has the kernel read the gathered counters at each event with one of these stack names.
    pub fn gather(&self, session: CONTROLTRACE_HANDLE, events: &[String]) -> Result<(), Error> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let names = events.iter().map(String::as_str).chain(events.is_empty().then_some("CSwitch"));
        let hooks = names.filter_map(system::stack_hook).map(u16::to_be_bytes);
        let events: Vec<_> =
            hooks.filter_map(|[group, kind]| Some((system::group_guid(group)?, kind))).collect();
        let ids: Vec<u32> = self.gathered.iter().map(|source| source.id).collect();
        Call::Counters.check(session::set(session, TracePmcCounterListInfo, &ids))?;
        Call::Counters.check(session::set(session, TracePmcEventListInfo, &session::event_ids(&events)))
    }
}
