//! Which records a selection holds, and what each weighs.

use std::ops::Range;

use tracesift_trace::{Id, StackId, ThreadId, Wait};

use crate::{Engine, Selection, WaitPart, Weight};

/// The rows whose time is in a range.
pub(super) fn during<'a, T>(rows: &'a [T], range: &Range<u64>, time_ns: impl Fn(&T) -> u64) -> &'a [T] {
    &rows[indexes_during(rows, range, time_ns)]
}

pub(super) fn indexes_during<T>(rows: &[T], range: &Range<u64>, time_ns: impl Fn(&T) -> u64) -> Range<usize> {
    let start = rows.partition_point(|row| time_ns(row) < range.start);
    start..start + rows[start..].partition_point(|row| time_ns(row) < range.end)
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

impl WaitPart {
    pub(super) fn of(self, wait: &Wait) -> Range<u64> {
        let woken_ns = wait.start_ns.saturating_add(wait.blocked_ns);
        match self {
            Self::Whole => wait.start_ns..wait.end_ns(),
            Self::Blocked => wait.start_ns..woken_ns,
            Self::Runnable => woken_ns..wait.end_ns(),
        }
    }
}

impl Engine {
    /// For each thread, whether it is selected.
    pub fn thread_mask(&self, selection: &Selection) -> Vec<bool> {
        let mut mask = vec![selection.threads.is_none(); self.trace().threads.len()];
        for thread in selection.threads.iter().flatten() {
            mask[thread.index()] = true;
        }
        mask
    }

    /// Calls `visit` with the time, thread, stack and weight of each selected record, in time order.
    /// A wait counts for its part inside the range, and its time is where that part starts.
    #[inline]
    pub fn for_each_record(&self, selection: &Selection, mut visit: impl FnMut(u64, ThreadId, StackId, u64)) {
        let (trace, range) = (self.trace(), &selection.time_ns);
        let chosen = self.thread_mask(selection);
        match selection.weight {
            Weight::Metric(metric) => {
                for sample in during(&trace.samples, range, |sample| sample.time_ns) {
                    if sample.metric == metric && chosen[sample.thread.index()] {
                        visit(sample.time_ns, sample.thread, sample.stack, sample.weight.into());
                    }
                }
            }
            Weight::Wait(part) => {
                for wait in during(&trace.waits, &(0..range.end), |wait| wait.start_ns) {
                    let inside = overlap(&part.of(wait), range);
                    if !inside.is_empty() && chosen[wait.thread.index()] {
                        visit(inside.start, wait.thread, wait.stack, inside.end - inside.start);
                    }
                }
            }
            Weight::Events(kind) => {
                let kind_of = &self.census().kind_of_type;
                for event in during(&trace.events.rows, range, |event| event.time_ns) {
                    if kind_of[event.kind.index()] == kind && chosen[event.thread.index()] {
                        visit(event.time_ns, event.thread, event.stack, 1);
                    }
                }
            }
        }
    }
}
