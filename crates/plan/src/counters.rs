//! CPU counters, under ETW's names and perf's.

use serde::Serialize;

use crate::unite;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counters {
    pub sampled: Vec<SampledCounter>,
    /// Counters that are read at each of `gathered_on`, or else at each context switch.
    pub gathered: Vec<String>,
    /// Stack names, such as `CSwitch`.
    pub gathered_on: Vec<String>,
    /// The recording must fail if a counter cannot be had.
    pub strict: bool,
}

/// A counter that takes a stack every `interval` events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SampledCounter {
    pub name: String,
    /// `None` leaves it to the recorder.
    pub interval: Option<u64>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CounterError {
    #[error("a counter's name is missing in `{0}`; `tracesift counters` lists them")]
    NoName(String),
    #[error("the interval in `{0}` must be a whole number above 0, as in CacheMisses=65536")]
    BadInterval(String),
    #[error("a gathered counter takes no interval, as `{0}` has; use --pmc to sample it")]
    GatheredInterval(String),
}

/// ETW's name and perf's for the same event. The first pair that has a name translates it.
pub const NAME_PAIRS: &[(&str, &str)] = &[
    ("TotalCycles", "cycles"),
    ("TotalCycles", "cpu-cycles"),
    ("InstructionRetired", "instructions"),
    ("CacheMisses", "cache-misses"),
    ("BranchMispredictions", "branch-misses"),
    ("BranchInstructions", "branches"),
    ("BranchInstructions", "branch-instructions"),
    ("LLCReference", "cache-references"),
    ("UnhaltedReferenceCycles", "ref-cycles"),
    ("Timer", "cpu-clock"),
    ("TotalIssues", "instructions"),
    ("UnhaltedCoreCycles", "cycles"),
    ("LLCMisses", "cache-misses"),
    ("BranchInstructionRetired", "branches"),
    ("BranchMispredictsRetired", "branch-misses"),
];

/// The name that Linux has for a counter. Other names pass unchanged.
pub fn perf_name(name: &str) -> &str {
    let known =
        |(etw, perf): &&(&str, &str)| etw.eq_ignore_ascii_case(name) || perf.eq_ignore_ascii_case(name);
    NAME_PAIRS.iter().find(known).map_or(name, |pair| pair.1)
}

/// The name that Windows has for a counter. Other names pass unchanged.
pub fn etw_name(name: &str) -> &str {
    let known =
        |(etw, perf): &&(&str, &str)| etw.eq_ignore_ascii_case(name) || perf.eq_ignore_ascii_case(name);
    NAME_PAIRS.iter().find(known).map_or(name, |pair| pair.0)
}

/// The code of a model-specific event that is written as perf does: `r`, then unit mask and event in hex.
pub fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?;
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

impl Counters {
    /// Reads `--pmc NAME[=INTERVAL],…`, where `*` means cache misses and branch mispredictions.
    pub fn parse_sampled(list: &str) -> Result<Self, CounterError> {
        let mut counters = Self { strict: true, ..Self::default() };
        for (name, interval) in entries(list)? {
            let names: &[&str] = if name == "*" { &["CacheMisses", "BranchMispredictions"] } else { &[name] };
            names
                .iter()
                .for_each(|&name| counters.sample(SampledCounter { name: name.to_owned(), interval }));
        }
        Ok(counters)
    }

    /// Reads `--gather NAME,…`.
    pub fn parse_gathered(list: &str) -> Result<Self, CounterError> {
        let mut counters = Self { strict: true, gathered_on: vec!["CSwitch".to_owned()], ..Self::default() };
        for (name, interval) in entries(list)? {
            if let Some(interval) = interval {
                return Err(CounterError::GatheredInterval(format!("{name}={interval}")));
            }
            counters.gather(name.to_owned());
        }
        Ok(counters)
    }

    /// What `--cpi` gathers.
    pub fn cpi() -> Self {
        Self::parse_gathered("TotalCycles,InstructionRetired").expect("a valid list")
    }

    pub fn is_empty(&self) -> bool {
        self.sampled.is_empty() && self.gathered.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        other.sampled.into_iter().for_each(|counter| self.sample(counter));
        other.gathered.into_iter().for_each(|name| self.gather(name));
        unite(&mut self.gathered_on, other.gathered_on);
        self.strict |= other.strict;
    }

    fn sample(&mut self, counter: SampledCounter) {
        match self.sampled.iter_mut().find(|known| same_counter(&known.name, &counter.name)) {
            Some(known) => known.interval = known.interval.into_iter().chain(counter.interval).min(),
            None => self.sampled.push(counter),
        }
    }

    fn gather(&mut self, name: String) {
        if !self.gathered.iter().any(|known| same_counter(known, &name)) {
            self.gathered.push(name);
        }
    }
}

fn same_counter(one: &str, other: &str) -> bool {
    etw_name(one).eq_ignore_ascii_case(etw_name(other))
}

fn entries(list: &str) -> Result<Vec<(&str, Option<u64>)>, CounterError> {
    let parsed = list.split(',').map(|entry| {
        let (name, interval) = entry.split_once('=').map_or((entry, None), |(name, rest)| (name, Some(rest)));
        if name.trim().is_empty() {
            return Err(CounterError::NoName(list.to_owned()));
        }
        let bad = || CounterError::BadInterval(entry.to_owned());
        let interval = interval.map(|text| crate::number(text).filter(|&count| count > 0).ok_or_else(bad));
        Ok((name.trim(), interval.transpose()?))
    });
    parsed.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_under_both_names_is_sampled_once() {
        let sampled = Counters::parse_sampled("*, cache-misses=0x100").unwrap().sampled;
        let shown: Vec<_> =
            sampled.iter().map(|counter| (perf_name(&counter.name), counter.interval)).collect();
        assert_eq!(shown, [("cache-misses", Some(256)), ("branch-misses", None)]);
    }

    #[test]
    fn bad_lists_are_refused() {
        assert_eq!(Counters::parse_sampled("a=0"), Err(CounterError::BadInterval("a=0".into())));
        assert_eq!(Counters::parse_sampled("a,"), Err(CounterError::NoName("a,".into())));
        assert_eq!(Counters::parse_gathered("a=5"), Err(CounterError::GatheredInterval("a=5".into())));
    }
}
