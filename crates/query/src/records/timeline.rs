//! Weights and thread states over time.

use std::ops::Range;

use tracesift_trace::{Id, MetricKind, StackId, ThreadId};

use super::weigh::{during, overlap};
use crate::stacks::kept_stacks;
use crate::{Engine, Query, Selection, WaitPart, Weight};

/// Equal stretches of time, end to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bins {
    pub start_ns: u64,
    pub width_ns: u64,
    pub count: usize,
}

impl Bins {
    /// Covers a range with about `most` bins. Their edges are multiples of `grain_ns` and of their
    /// width, so that bins hold equally many timer ticks and stay in place when the range moves.
    pub fn covering(range: &Range<u64>, most: usize, grain_ns: u64) -> Self {
        let (length, grain_ns) = (range.end.saturating_sub(range.start).max(1), grain_ns.max(1));
        let width_ns = length.div_ceil(most.max(1) as u64).div_ceil(grain_ns).saturating_mul(grain_ns);
        let start_ns = range.start - range.start % width_ns;
        Self {
            start_ns,
            width_ns,
            count: range.end.saturating_sub(start_ns).div_ceil(width_ns).max(1) as usize,
        }
    }

    pub fn range(&self, bin: usize) -> Range<u64> {
        let edge = |bin: usize| self.start_ns.saturating_add(self.width_ns.saturating_mul(bin as u64));
        edge(bin)..edge(bin + 1)
    }

    fn all(&self) -> Range<u64> {
        self.start_ns..self.range(self.count).start
    }

    fn at(&self, time_ns: u64) -> usize {
        ((time_ns - self.start_ns) / self.width_ns) as usize
    }

    /// Adds to each bin the nanoseconds that it shares with `range`.
    fn spread(&self, range: &Range<u64>, values: &mut [u64]) {
        let range = overlap(range, &self.all());
        if !range.is_empty() {
            let first = self.at(range.start);
            for (bin, value) in (first..).zip(&mut values[first..=self.at(range.end - 1)]) {
                let shared = overlap(&range, &self.range(bin));
                *value = value.saturating_add(shared.end - shared.start);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    /// Outside the thread's life, or before anything is known of it.
    Unknown,
    Running,
    Runnable,
    Blocked,
}

impl Engine {
    /// The step of the times at which traced calls are summed. 1 for other weights.
    pub fn step_ns(&self, weight: Weight) -> u64 {
        const STEPS_SEEN: usize = 64;
        let (samples, metrics) = (&self.trace().samples, &self.trace().metrics);
        if !matches!(weight, Weight::Metric(id) if matches!(metrics[id].kind, MetricKind::Nanoseconds | MetricKind::Count))
        {
            return 1;
        }
        let after = |&time_ns: &u64| {
            Some(samples.get(samples.partition_point(|sample| sample.time_ns <= time_ns))?.time_ns)
        };
        let times: Vec<u64> = std::iter::successors(after(&0), after).take(STEPS_SEEN).collect();
        times.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1)
    }

    /// The weight that a query keeps in each bin, for each of `groups` groups of threads.
    pub fn histograms(
        &self,
        query: &Query,
        bins: Bins,
        group_of_thread: &[usize],
        groups: usize,
    ) -> Vec<Vec<u64>> {
        if query.shape.focus.is_empty() && query.search.is_empty() {
            self.histograms_of(&query.selection, bins, group_of_thread, groups, |_| true)
        } else {
            self.histograms_of(&query.selection, bins, group_of_thread, groups, kept_stacks(self, query))
        }
    }

    fn histograms_of(
        &self,
        selection: &Selection,
        bins: Bins,
        group_of_thread: &[usize],
        groups: usize,
        is_kept: impl Fn(StackId) -> bool,
    ) -> Vec<Vec<u64>> {
        let mut values = vec![vec![0; bins.count]; groups];
        let selection = Selection { time_ns: overlap(&selection.time_ns, &bins.all()), ..selection.clone() };
        if matches!(selection.weight, Weight::Wait(_)) {
            self.for_each_record(&selection, |start_ns, thread, stack, length_ns| {
                if is_kept(stack) {
                    bins.spread(
                        &(start_ns..start_ns + length_ns),
                        &mut values[group_of_thread[thread.index()]],
                    );
                }
            });
            return values;
        }
        let (mut bin, mut bin_end_ns) = (0, 0);
        self.for_each_record(&selection, |time_ns, thread, stack, weight| {
            if time_ns >= bin_end_ns {
                bin = bins.at(time_ns);
                bin_end_ns = bins.range(bin).end;
            }
            values[group_of_thread[thread.index()]][bin] += weight * u64::from(is_kept(stack));
        });
        values
    }

    /// The number of events in each bin, for each of `groups` groups of event kinds.
    pub fn event_histograms(
        &self,
        selection: &Selection,
        bins: Bins,
        group_of_kind: &[usize],
        groups: usize,
    ) -> Vec<Vec<u64>> {
        let (chosen, kind_of) = (self.thread_mask(selection), &self.census().kind_of_type);
        let mut values = vec![vec![0; bins.count]; groups];
        for event in during(&self.trace().events.rows, &bins.all(), |event| event.time_ns) {
            let group = group_of_kind[kind_of[event.kind.index()]];
            values[group][bins.at(event.time_ns)] += u64::from(chosen[event.thread.index()]);
        }
        values
    }

    /// For each of some threads, the state in which it spent most of each bin.
    pub fn states(&self, threads: &[ThreadId], bins: Bins) -> Vec<Vec<ThreadState>> {
        let mut slot_of_thread = vec![0; self.trace().threads.len()];
        for (slot, thread) in threads.iter().enumerate() {
            slot_of_thread[thread.index()] = slot;
        }
        let [blocked, runnable] = [WaitPart::Blocked, WaitPart::Runnable].map(|part| {
            let selection = Selection {
                threads: Some(threads.to_vec()),
                weight: Weight::Wait(part),
                ..Selection::default()
            };
            self.histograms(&selection.into(), bins, &slot_of_thread, threads.len())
        });
        let states_of = |&thread: &ThreadId| {
            let (slot, known) = (slot_of_thread[thread.index()], self.known_life(thread));
            let state = |bin: usize| {
                let alive = overlap(&known, &bins.range(bin));
                let (blocked, runnable) = (blocked[slot][bin], runnable[slot][bin]);
                let running = (alive.end - alive.start).saturating_sub(blocked.saturating_add(runnable));
                match running.max(blocked).max(runnable) {
                    0 => ThreadState::Unknown,
                    most if most == running => ThreadState::Running,
                    most if most == runnable => ThreadState::Runnable,
                    _ => ThreadState::Blocked,
                }
            };
            (0..bins.count).map(state).collect()
        };
        threads.iter().map(states_of).collect()
    }

    /// The time in which a thread that is not waiting is known to run. One that is older than the
    /// trace may have been asleep until its first record.
    fn known_life(&self, id: ThreadId) -> Range<u64> {
        let (info, thread) = (&self.trace().info, &self.trace().threads[id]);
        let is_older = thread.start_ns <= info.kept_from_ns;
        let start_ns = if is_older { self.census().first_seen_ns[id.index()] } else { thread.start_ns };
        start_ns..thread.end_ns.unwrap_or(info.duration_ns)
    }
}
