//! The one description of a recording.

use serde::Serialize;

use crate::{Counters, Guid, Provider, Source, known, system, unite};

/// What to record, beside the CPU samples, processes, threads and modules that every recording has.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Plan {
    /// Samples a second. `None` leaves it to the recorder.
    #[serde(skip)]
    pub rate_hz: Option<u32>,
    /// Record context switches and wake-ups, with stacks.
    #[serde(skip)]
    pub cswitch: bool,
    /// Use ETW's stack cache.
    #[serde(skip)]
    pub stack_cache: bool,
    /// Kernel event groups by WPR's names, or as `0x…` group masks.
    pub system_keywords: Vec<String>,
    /// Kernel events that get a stack, by WPR's names or as `0x…` hook ids.
    pub stacks: Vec<String>,
    /// One entry for each collector and source. Recorders want [`Plan::session_providers`].
    pub providers: Vec<Provider>,
    pub counters: Counters,
    pub collectors: Vec<Collector>,
    pub heap_process_ids: Vec<u32>,
    pub pool_tags: Vec<String>,
    /// What the user should be told about how the plan was resolved.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CollectorKind {
    System,
    Event,
    Heap,
}

/// The buffer settings of one session.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Collector {
    pub kind: CollectorKind,
    pub id: String,
    pub name: String,
    pub buffer_size_kb: Option<u32>,
    pub buffers: Option<Buffers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_caching: Option<StackCaching>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(untagged)]
pub enum Buffers {
    Count(u32),
    Share { percent_of_memory: f64, max_mb: Option<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct StackCaching {
    #[serde(rename = "cache_size")]
    pub cache_size_kb: u32,
    pub bucket_count: u32,
}

impl Plan {
    /// Widens this plan to record all that `other` does.
    pub fn merge(&mut self, other: Plan) {
        self.rate_hz = self.rate_hz.or(other.rate_hz);
        self.cswitch |= other.cswitch;
        self.stack_cache |= other.stack_cache;
        unite(&mut self.system_keywords, other.system_keywords);
        unite(&mut self.stacks, other.stacks);
        unite(&mut self.pool_tags, other.pool_tags);
        unite(&mut self.warnings, other.warnings);
        self.counters.merge(other.counters);
        self.heap_process_ids.extend(other.heap_process_ids);
        self.heap_process_ids.sort_unstable();
        self.heap_process_ids.dedup();
        other.providers.into_iter().for_each(|provider| self.add_provider(provider));
        other.collectors.into_iter().for_each(|collector| self.add_collector(collector));
    }

    /// Adds a provider, or widens the entry that its collector already has for it.
    pub fn add_provider(&mut self, provider: Provider) {
        let same = |known: &&mut Provider| {
            known.collector == provider.collector && known.source.same_as(&provider.source)
        };
        let Some(known) = self.providers.iter_mut().find(same) else {
            return self.providers.push(provider);
        };
        if known.merge(provider) {
            let warning =
                format!("{} is enabled twice with different filters, so it is not filtered", known.source);
            unite(&mut self.warnings, [warning]);
        }
    }

    /// Collectors of one name are one session, with the largest of their buffers.
    pub(crate) fn add_collector(&mut self, collector: Collector) {
        let same = |known: &&mut Collector| known.kind == collector.kind && known.name == collector.name;
        let Some(known) = self.collectors.iter_mut().find(same) else {
            return self.collectors.push(collector);
        };
        known.buffer_size_kb = known.buffer_size_kb.max(collector.buffer_size_kb);
        known.stack_caching = known.stack_caching.max(collector.stack_caching);
        if collector.buffers > known.buffers {
            known.buffers = collector.buffers;
            known.id = collector.id;
        }
    }

    pub fn has_keyword(&self, name: &str) -> bool {
        self.system_keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(name))
    }

    /// Whether context switches are needed, for waits or to gather counters at.
    pub fn records_switches(&self) -> bool {
        self.cswitch
            || self.has_keyword("CSwitch")
            || self.has_keyword("CompactCSwitch")
            || !self.counters.gathered.is_empty()
    }

    /// The providers for a recorder with a single session: each source once, and WPR's
    /// `DotNetProvider` replaced by the two providers that it stands for.
    pub fn session_providers(&self) -> Vec<Provider> {
        let mut session = Plan::default();
        for provider in &self.providers {
            let provider = Provider { collector: None, ..provider.clone() };
            if provider.source.guid() != Some(known::DOTNET_PSEUDO) {
                session.add_provider(provider);
                continue;
            }
            let source = |name: &str| Source::Registered(name.to_owned());
            if let Some(keywords) = provider.capture_on_save {
                let source = source("Microsoft-Windows-DotNETRuntimeRundown");
                session.add_provider(Provider { source, keywords, capture_only: true, ..provider.clone() });
            }
            let source = source("Microsoft-Windows-DotNETRuntime");
            session.add_provider(Provider { source, capture_on_save: None, ..provider });
        }
        session.providers
    }

    /// ETW's eight group masks for the whole plan. The first is `EnableFlags`.
    pub fn group_masks(&self) -> [u32; 8] {
        let implied = [
            ("ProcessThread", true),
            ("Loader", true),
            ("SampledProfile", true),
            ("CSwitch", self.records_switches()),
            ("ReadyThread", self.cswitch),
            ("PmcProfile", !self.counters.sampled.is_empty()),
            // File events name their file only by a key, which these records explain.
            ("DiskIO", self.has_keyword("FileIO") || self.has_keyword("FileIOInit")),
        ];
        let mut masks = [0; 8];
        for value in with_implied(&self.system_keywords, &implied).filter_map(system::keyword_mask) {
            masks[(value >> 29) as usize] |= value & 0x1FFF_FFFF;
        }
        masks
    }

    /// The class GUID and type of each kernel event that gets a stack, for the whole plan.
    pub fn stack_events(&self) -> Vec<(Guid, u8)> {
        let implied = [
            ("SampledProfile", true),
            ("CSwitch", self.cswitch),
            ("ReadyThread", self.cswitch),
            ("PmcInterrupt", !self.counters.sampled.is_empty()),
        ];
        let mut hooks: Vec<u16> =
            with_implied(&self.stacks, &implied).filter_map(system::stack_hook).collect();
        hooks.sort_unstable();
        hooks.dedup();
        let event = |[group, kind]: [u8; 2]| Some((system::group_guid(group)?, kind));
        hooks.into_iter().map(u16::to_be_bytes).filter_map(event).collect()
    }
}

fn with_implied<'a>(named: &'a [String], implied: &'a [(&str, bool)]) -> impl Iterator<Item = &'a str> {
    named.iter().map(String::as_str).chain(implied.iter().filter(|(_, on)| *on).map(|(name, _)| *name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_and_stacks_become_etw_settings() {
        let system_keywords = vec!["handle".to_owned(), "0x20000040".to_owned()];
        let plan =
            Plan { cswitch: true, system_keywords, stacks: vec!["ImageLoad".into()], ..Plan::default() };
        assert_eq!(plan.group_masks(), [0x0100_0817, 0x40, 0, 0, 0x40, 0, 0, 0]);
        let events: Vec<_> =
            plan.stack_events().iter().map(|(guid, kind)| (guid.to_u128() >> 96, *kind)).collect();
        assert_eq!(events, [(0x3d6fa8d0, 10), (0x3d6fa8d1, 36), (0x3d6fa8d1, 50), (0xce1dbfb4, 46)]);
    }
}
