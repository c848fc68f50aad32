//! One event that was recorded, from its `perf_event_attr`.

use crate::records::{Layout, part};

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const TRACEPOINT: u32 = 2;
/// The default of `kernel.perf_event_max_stack`.
const USUAL_MAX_FRAMES: usize = 127;

pub struct Event {
    /// As perf calls it; empty in a file that has lost its descriptions.
    pub name: String,
    pub layout: Layout,
    kind: u32,
    config: u64,
    /// The events between two samples, or with `by_frequency` the samples in a second.
    period: u64,
    by_frequency: bool,
    sample_id_all: bool,
    /// The length at which the kernel cuts a call chain.
    pub max_frames: usize,
}

impl Event {
    /// An older recorder's structure is shorter, and what it lacks is zero.
    pub fn parse(attributes: &[u8]) -> Self {
        let word =
            |index: usize| attributes.as_chunks().0.get(index).map_or(0, |&word| u64::from_le_bytes(word));
        let (sample_type, read_format, branch_sample_type, sample_regs_user) =
            (word(3), word(4), word(9), word(10));
        Self {
            name: String::new(),
            layout: Layout {
                sample_type,
                read_format,
                branch_sample_type,
                sample_regs_user,
                ..Layout::default()
            },
            kind: word(0) as u32,
            config: word(1),
            period: word(2),
            by_frequency: word(5) >> 10 & 1 != 0,
            sample_id_all: word(5) >> 18 & 1 != 0,
            max_frames: Some(usize::from((word(13) >> 32) as u16))
                .filter(|&most| most > 0)
                .unwrap_or(USUAL_MAX_FRAMES),
        }
    }

    /// The parts that say where a record of this event came from.
    pub fn origin_parts(&self, is_sample: bool) -> u64 {
        if is_sample || self.sample_id_all { self.layout.sample_type } else { 0 }
    }

    pub fn label(&self) -> String {
        if self.name.is_empty() {
            format!("event {}:{:#x}", self.kind, self.config)
        } else {
            self.name.clone()
        }
    }

    /// The label without what says how it is sampled, as in `cycles:Pu` and `page-faults/period=2/`.
    pub fn counter_name(&self) -> String {
        let label = self.label();
        let is_setting =
            |term: &str| ["period=", "freq=", "call-graph="].iter().any(|key| term.starts_with(key));
        match label.split('/').collect::<Vec<_>>()[..] {
            [name, terms, _] if terms.split(',').all(is_setting) => name.to_owned(),
            _ if self.tracepoint().is_some() || self.name.is_empty() => label,
            _ => label.split(':').next().unwrap_or_default().to_owned(),
        }
    }

    pub fn tracepoint(&self) -> Option<u64> {
        (self.kind == TRACEPOINT).then_some(self.config)
    }

    /// Equal for the events that count one thing on each kind of core.
    pub fn subject(&self) -> (u32, u64) {
        (self.kind, if self.kind == HARDWARE { self.config & u64::from(u32::MAX) } else { self.config })
    }

    pub fn is_clock(&self) -> bool {
        matches!(self.subject(), (SOFTWARE, 0 | 1))
    }

    /// It carries the records of processes and mappings, and never takes a sample.
    pub fn is_dummy(&self) -> bool {
        self.subject() == (SOFTWARE, 9)
    }

    pub fn is_at_switches(&self) -> bool {
        self.subject() == (SOFTWARE, 3) || self.name == "sched:sched_switch"
    }

    /// The CPU time that a sample stands for, if the event is a clock, or cycles at a steady rate.
    pub fn interval_ns(&self) -> Option<u64> {
        match self.by_frequency {
            true if self.is_clock() || self.subject() == (HARDWARE, 0) => {
                1_000_000_000_u64.checked_div(self.period)
            }
            _ => self.is_clock().then_some(self.period),
        }
    }

    /// How many events a sample with this `period` part stands for.
    pub fn weight(&self, period: u64) -> u32 {
        let events = match self.layout.has(part::PERIOD) {
            true => period,
            false if self.by_frequency => 1,
            false => self.period,
        };
        events.try_into().unwrap_or(u32::MAX)
    }
}
