//! Timer samples, counter samples, and counters that are read at context switches.

use tracesift_trace::{Builder, Metric, MetricId, MetricKind, Sample, StackId, ThreadId};

use super::regions::Window;
use super::slots::{SLOTS, slot_of};
use super::walks::Halves;
use super::{Context, Moment, Task, take_due};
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
    /// The place of the sampling source, or the number of the gathered counter.
    source: u8,
    /// The value is the sample's own stack, which starts at its instruction pointer.
    is_walked: bool,
    /// Else it is the instruction pointer, or how much the counter grew.
    value: u64,
}

impl Row {
    fn new(Moment { time_ns, task, cpu }: Moment, source: u8, value: u64) -> Self {
        Self { time_ns, task, cpu, source, is_walked: false, value }
    }

    fn walked(self, halves: Halves) -> Self {
        Self { is_walked: true, value: halves.to_bits(), ..self }
    }

    /// Most samples repeat one of the `latest`.
    #[inline(always)]
    fn seen<'a>(
        self,
        latest: &'a mut [Seen; SLOTS],
        context: &mut Context,
        builder: &mut Builder,
    ) -> &'a Seen {
        let Self { time_ns, task, cpu, value, is_walked, .. } = self;
        let at = Moment { time_ns, task, cpu };
        let halves =
            if is_walked { context.walks.joined(Halves::from_bits(value), at) } else { context.walks.of(at) };
        let halves = halves.to_bits();
        let key = [value, halves, u64::from(task.0) << 1 | u64::from(is_walked)];
        let seen = &mut latest[usize::from(slot_of(key[0] ^ key[2] << 40))];
        let differences = seen.key.iter().zip(key).fold(0, |bits, (known, new)| bits | known ^ new);
        if differences != 0 || !seen.window.holds(time_ns) {
            let address = (!is_walked).then_some(value);
            let (stack, window) = context.stack_of(Halves::from_bits(halves), at, address, builder);
            *seen = Seen { key, window, thread: context.tasks.row(task, builder).0, stack };
        }
        seen
    }
}

/// What a sample turned out to be.
#[derive(Clone, Copy)]
struct Seen {
    key: [u64; 3],
    window: Window,
    thread: ThreadId,
    stack: StackId,
}

impl Seen {
    const NOTHING: Self =
        Self { key: [u64::MAX; 3], window: Window::ALWAYS, thread: ThreadId(0), stack: StackId::EMPTY };
}

/// A row that stands for several equal samples of the timer.
#[derive(Debug)]
struct Sum {
    row: usize,
    count: u32,
    last_ns: u64,
}

#[derive(Debug, Default)]
struct Source {
    id: u16,
    name: String,
    /// Each interval, from the time at which it was set.
    intervals: Vec<(u64, u32)>,
    metric: Option<MetricId>,
}

#[derive(Debug, Default)]
pub(super) struct Samples {
    sampled: Vec<Row>,
    sums: Vec<Sum>,
    sums_are_suspect: bool,
    /// For each processor, where its last sample is in `sampled`.
    last: Vec<usize>,
    timer: Source,
    /// The first has place 1, since 0 is the timer's.
    counters: Vec<Source>,
    gathered: Vec<Row>,
    gathered_names: Vec<String>,
    /// The counters of each processor at its last switch.
    readings: Vec<Vec<u64>>,
    any_timer: bool,
}

impl Samples {
    #[inline(always)]
    pub fn push(&mut self, at: Moment, address: u64, source: u16) {
        if let Some(place) = self.place_of(source) {
            *crate::slot(&mut self.last, at.cpu.into()) = self.sampled.len();
            self.sampled.push(Row::new(at, place, address));
        }
    }

    /// A sample of the timer, and at once its own stack.
    #[inline(always)]
    pub fn push_walked(&mut self, at: Moment, halves: Halves) {
        self.sampled.push(Row::new(at, 0, 0).walked(halves));
    }

    /// The last row stands for `count` samples. Only for a converter that is never flushed.
    pub fn sum_last(&mut self, count: u32, last_ns: u64) {
        self.sums.push(Sum { row: self.sampled.len() - 1, count, last_ns });
    }

    /// The idle thread has a user half, as only in a damaged file, and that may belong to a part of a sum.
    pub fn distrust_sums(&mut self) {
        self.sums_are_suspect = true;
    }

    /// Whether the samples of each sum have one stack, now that all code is known.
    pub fn sums_hold(&self, context: &mut Context, builder: &mut Builder) -> bool {
        let mut latest = [Seen::NOTHING; SLOTS];
        let holds =
            |sum: &Sum| self.sampled[sum.row].seen(&mut latest, context, builder).window.holds(sum.last_ns);
        !self.sums_are_suspect && self.sums.iter().all(holds)
    }

    /// Gives a stack to the processor's last sample, if it is that sample's. Says whether it was.
    pub fn attach(&mut self, at: Moment, innermost: u64, halves: Halves) -> bool {
        let last = self.last.get(usize::from(at.cpu)).and_then(|&index| self.sampled.get_mut(index));
        let own = last.filter(|row| {
            (row.time_ns, row.task, row.cpu) == (at.time_ns, at.task, at.cpu)
                && (row.is_walked, row.value) == (false, innermost)
        });
        own.map(|row| *row = row.walked(halves)).is_some()
    }

    pub fn set_interval(&mut self, time_ns: u64, source: u32, interval: u32, name: String) {
        if let Some(place) = u16::try_from(source).ok().and_then(|source| self.place_of(source)) {
            let source =
                place.checked_sub(1).map_or(&mut self.timer, |index| &mut self.counters[usize::from(index)]);
            source.intervals.extend((interval > 0).then_some((time_ns, interval)));
            if !name.is_empty() {
                source.name = name;
            }
        }
    }

    #[inline(always)]
    fn place_of(&mut self, id: u16) -> Option<u8> {
        if id == TIMER {
            return Some(0);
        }
        let index = self.counters.iter().position(|source| source.id == id).or_else(|| {
            let index = self.counters.len();
            (index < MAX_SOURCES).then(|| self.counters.push(Source { id, ..Source::default() }))?;
            Some(index)
        })?;
        Some(index as u8 + 1)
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
    fn weigh(&mut self, sample: Sample, place: u8, builder: &mut Builder) -> Sample {
        match place.checked_sub(1) {
            None => {
                self.any_timer = true;
                sample
            }
            Some(index) => self.counters[usize::from(index)].weigh(sample, builder),
        }
    }

    pub fn resolve(&mut self, context: &mut Context, builder: &mut Builder) {
        // A sample has the size of a row.
        let due = take_due(&mut self.sampled, context.due_ns, |row| row.time_ns);
        self.last.iter_mut().for_each(|index| *index = index.wrapping_sub(due.len()));
        let mut latest = [Seen::NOTHING; SLOTS];
        let sample = |row: Row| {
            let &Seen { thread, stack, .. } = row.seen(&mut latest, context, builder);
            self.weigh(Sample::cpu(row.time_ns, thread, row.cpu, stack), row.source, builder)
        };
        let mut samples: Vec<Sample> = due.map(sample).collect();
        self.sums.drain(..).for_each(|sum| samples[sum.row].weight = sum.count);
        if builder.trace.samples.is_empty() {
            builder.trace.samples = samples;
        } else {
            builder.trace.samples.append(&mut samples);
        }
        if self.any_timer {
            let interval = self.timer.intervals.last();
            builder.trace.info.sample_interval_ns =
                interval.map_or(DEFAULT_TIMER_NS, |&(_, interval)| u64::from(interval) * 100);
        }

        let mut metrics = [None; 8];
        for Row { time_ns, task, cpu, source, value, .. } in
            take_due(&mut self.gathered, context.due_ns, |row| row.time_ns)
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
    fn weigh(&mut self, sample: Sample, builder: &mut Builder) -> Sample {
        let metric = *self.metric.get_or_insert_with(|| {
            let name = if self.name.is_empty() { format!("source {}", self.id) } else { self.name.clone() };
            builder.trace.metrics.intern(Metric::new(name, MetricKind::Sampled))
        });
        Sample {
            metric,
            weight: self.interval_at(sample.time_ns).unwrap_or(DEFAULT_COUNTER_INTERVAL),
            ..sample
        }
    }

    /// Sampling starts before its interval is logged.
    fn interval_at(&self, time_ns: u64) -> Option<u32> {
        let later = self.intervals.partition_point(|&(since_ns, _)| since_ns <= time_ns);
        self.intervals.get(later.saturating_sub(1)).map(|&(_, interval)| interval)
    }
}
