//! Timer samples, counter samples, and counters that are read at context switches.

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, Metric, MetricId, MetricKind, Sample, StackId, ThreadId};

use super::regions::Window;
use super::slots::{SLOTS, slot_of};
use super::walks::Halves;
use super::{Context, Moment, Task, count_due, drain_due};
use crate::bytes::Fields;

pub(super) const TIMER: u16 = 0;
/// What Windows samples at unless it is told otherwise: every millisecond, and every 65,536 events.
const DEFAULT_TIMER_NS: u64 = 1_000_000;
const DEFAULT_COUNTER_INTERVAL: u32 = 65_536;
/// Metric ids are narrow, and a CPU has a few counters.
const MAX_SOURCES: usize = 200;

/// A [`Moment`] with the padding put to use.
#[derive(Clone, Copy, Debug)]
struct Row {
    time_ns: u64,
    task: Task,
    cpu: u16,
    /// The sampling source, or the number of the gathered counter.
    source: u16,
    /// The instruction pointer, or how much the counter grew.
    value: u64,
}

impl Row {
    fn new(Moment { time_ns, task, cpu }: Moment, source: u16, value: u64) -> Self {
        Self { time_ns, task, cpu, source, value }
    }

    /// Most samples repeat one of the `latest`.
    #[inline(always)]
    fn sample(
        self,
        latest: &mut [Option<Seen>; SLOTS],
        context: &mut Context,
        builder: &mut Builder,
    ) -> Sample {
        let Self { time_ns, task, cpu, value: address, .. } = self;
        let at = Moment { time_ns, task, cpu };
        let halves = context.walks.of(at);
        let slot =
            &mut latest[usize::from(slot_of(address ^ u64::from(task.0) << 32 ^ u64::from(cpu) << 24))];
        let is_same = |seen: &Seen| (seen.address, seen.task, seen.halves) == (address, task, halves);
        let seen = match slot {
            Some(seen) if is_same(seen) && seen.window.holds(time_ns) => seen,
            _ => {
                let (stack, window) = context.stack_of(halves, at, Some(address), builder);
                let thread = context.tasks.row(task, builder).0;
                slot.insert(Seen { address, task, halves, window, thread, stack })
            }
        };
        Sample::cpu(time_ns, seen.thread, cpu, seen.stack)
    }
}

/// What a sample turned out to be.
#[derive(Clone, Copy)]
struct Seen {
    address: u64,
    task: Task,
    halves: Halves,
    window: Window,
    thread: ThreadId,
    stack: StackId,
}

#[derive(Debug, Default)]
struct Source {
    name: String,
    /// Each interval, from the time at which it was set.
    intervals: Vec<(u64, u32)>,
    metric: Option<MetricId>,
}

#[derive(Debug, Default)]
pub(super) struct Samples {
    sampled: Vec<Row>,
    sources: FxHashMap<u16, Source>,
    gathered: Vec<Row>,
    gathered_names: Vec<String>,
    /// The counters of each processor at its last switch.
    readings: Vec<Vec<u64>>,
    any_timer: bool,
}

impl Samples {
    #[inline]
    pub fn push(&mut self, at: Moment, address: u64, source: u16) {
        self.sampled.push(Row::new(at, source, address));
    }

    pub fn set_interval(&mut self, time_ns: u64, source: u32, interval: u32, name: String) {
        if let Some(source) = u16::try_from(source).ok().and_then(|source| self.source(source)) {
            source.intervals.extend((interval > 0).then_some((time_ns, interval)));
            if !name.is_empty() {
                source.name = name;
            }
        }
    }

    fn source(&mut self, source: u16) -> Option<&mut Source> {
        (self.sources.len() < MAX_SOURCES || self.sources.contains_key(&source))
            .then(|| self.sources.entry(source).or_default())
    }

    pub fn name_gathered(&mut self, mut names: Fields<'_>) {
        self.gathered_names =
            std::iter::from_fn(|| (!names.rest.is_empty()).then(|| names.wide().text())).take(8).collect();
    }

    /// Takes the counters at a switch. Their growth is the leaving thread's if it `ran_throughout`.
    #[inline]
    pub fn gather(&mut self, leaving: Moment, counters: &[[u8; 8]], ran_throughout: bool) {
        if counters.is_empty() {
            return;
        }
        let readings = crate::slot(&mut self.readings, leaving.cpu.into());
        let values = counters.iter().map(|&value| u64::from_le_bytes(value));
        if ran_throughout {
            // A hardware counter has 48 bits.
            let growth = values
                .clone()
                .zip(&*readings)
                .map(|(now, before)| now.checked_sub(*before).filter(|growth| growth >> 48 == 0));
            self.gathered.extend(
                growth.zip(0..).filter_map(|(growth, counter)| Some(Row::new(leaving, counter, growth?))),
            );
        }
        readings.clear();
        readings.extend(values);
    }

    /// Gives a sample the metric and the weight of its source.
    #[inline(always)]
    fn weigh(&mut self, sample: Sample, source: u16, builder: &mut Builder) -> Option<Sample> {
        if source == TIMER {
            self.any_timer = true;
            return Some(sample);
        }
        let known = self.source(source)?;
        let name = || if known.name.is_empty() { format!("source {source}") } else { known.name.clone() };
        let metric = known
            .metric
            .unwrap_or_else(|| builder.trace.metrics.intern(Metric::new(name(), MetricKind::Sampled)));
        known.metric = Some(metric);
        Some(Sample {
            metric,
            weight: known.interval_at(sample.time_ns).unwrap_or(DEFAULT_COUNTER_INTERVAL),
            ..sample
        })
    }

    pub fn resolve(&mut self, context: &mut Context, builder: &mut Builder) {
        let later = self.sampled.split_off(count_due(&self.sampled, context.due_ns, |row| row.time_ns));
        // A sample has the size of a row, so they are collected in the same memory.
        let due = std::mem::replace(&mut self.sampled, later).into_iter();
        let mut latest = [None; SLOTS];
        let mut samples: Vec<Sample> = due
            .filter_map(|row| self.weigh(row.sample(&mut latest, context, builder), row.source, builder))
            .collect();
        if builder.trace.samples.is_empty() {
            builder.trace.samples = samples;
        } else {
            builder.trace.samples.append(&mut samples);
        }
        if self.any_timer {
            let interval = self.sources.get(&TIMER).and_then(|timer| timer.intervals.last());
            builder.trace.info.sample_interval_ns =
                interval.map_or(DEFAULT_TIMER_NS, |&(_, interval)| u64::from(interval) * 100);
        }

        let mut metrics = [None; 8];
        for Row { time_ns, task, cpu, source, value } in
            drain_due(&mut self.gathered, context.due_ns, |row| row.time_ns)
        {
            let Some(thread) = context.tasks.known_row(task) else { continue };
            let metric = *metrics[usize::from(source)].get_or_insert_with(|| {
                let name = self.gathered_names.get(usize::from(source)).cloned();
                builder
                    .trace
                    .metrics
                    .intern(Metric::new(name.unwrap_or(format!("counter {source}")), MetricKind::Gathered))
            });
            builder
                .trace
                .add_weighted(Sample { metric, ..Sample::cpu(time_ns, thread, cpu, StackId::EMPTY) }, value);
        }
    }
}

impl Source {
    /// Sampling starts before its interval is logged.
    fn interval_at(&self, time_ns: u64) -> Option<u32> {
        let later = self.intervals.partition_point(|&(since_ns, _)| since_ns <= time_ns);
        self.intervals.get(later.saturating_sub(1)).map(|&(_, interval)| interval)
    }
}
