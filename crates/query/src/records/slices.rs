//! Stacks in the order of time. A function that neighbouring records share becomes one slice.

use std::collections::BTreeMap;
use std::ops::Range;

use tracesift_trace::ThreadId;

use crate::{Engine, FunctionId, Query, Records, Selection, ShapedStack, WaitPart, Weight};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    pub depth: usize,
    pub function: FunctionId,
    pub time_ns: Range<u64>,
    /// Of its records.
    pub weight: u64,
    /// Whether all of them are waits.
    pub is_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Every record counts, and each wait has slices of its own.
    Exact,
    /// A thread has the stack of each multiple of this time until the next. A slice goes on through
    /// waits, and across gaps of a few pixels.
    Pixels { width_ns: u64 },
}

const BRIDGED_PIXELS: u64 = 6;

/// One record, with the time that it stands for.
struct Stretch {
    time_ns: Range<u64>,
    stack: ShapedStack,
    weight: u64,
    is_wait: bool,
}

impl Engine {
    /// Calls `visit` with each thread's slices, a caller before its callees. Waits stand between the
    /// timer's samples.
    pub fn slices<E>(
        &self,
        query: &Query,
        detail: Detail,
        mut visit: impl FnMut(ThreadId, Slice) -> Result<(), E>,
    ) -> Result<(), E> {
        let (records, interval_ns) = (self.records(query), self.interval_ns(query));
        let mut tracks: BTreeMap<ThreadId, Vec<Stretch>> = BTreeMap::new();
        let mut add = |selection: &Selection| {
            let is_wait = matches!(selection.weight, Weight::Wait(_));
            let unit_ns = if is_wait { 1 } else { interval_ns.unwrap_or(0) };
            self.for_each_record(selection, |start_ns, thread, stack, weight| {
                if let Some(record) = records.record(start_ns, thread, stack, weight) {
                    let time_ns = start_ns..start_ns.saturating_add(weight.saturating_mul(unit_ns));
                    tracks.entry(thread).or_default().push(Stretch {
                        time_ns,
                        stack: record.stack,
                        weight,
                        is_wait,
                    });
                }
            });
        };
        add(&query.selection);
        if interval_ns.is_some() {
            add(&Selection { weight: Weight::Wait(WaitPart::Whole), ..query.selection.clone() });
        }
        tracks.into_iter().try_for_each(|(thread, mut stretches)| {
            line_up(&mut stretches, detail);
            join(&stretches, detail, &records, |slice| visit(thread, slice))
        })
    }
}

/// Puts a thread's stretches in order, with none overlapping the next.
fn line_up(stretches: &mut Vec<Stretch>, detail: Detail) {
    let pixel_ns = if let Detail::Pixels { width_ns } = detail { width_ns } else { 0 };
    stretches.sort_by_key(|stretch| (stretch.time_ns.start, stretch.is_wait));
    for index in 1..stretches.len() {
        let (next_ns, last) = (stretches[index].time_ns.start, &mut stretches[index - 1]);
        // A timer is never exact, so a sample reaches across half an interval of slack.
        let slack_ns = if last.is_wait { 0 } else { (last.time_ns.end - last.time_ns.start) / 2 };
        if next_ns <= last.time_ns.end.saturating_add(slack_ns.max(pixel_ns.saturating_mul(BRIDGED_PIXELS))) {
            last.time_ns.end = next_ns;
        }
    }
    if pixel_ns > 0 {
        let snapped = |time_ns: u64| time_ns.div_ceil(pixel_ns).saturating_mul(pixel_ns);
        stretches.retain_mut(|Stretch { time_ns, .. }| {
            *time_ns = snapped(time_ns.start)..snapped(time_ns.end);
            time_ns.start < time_ns.end
        });
    }
}

fn join<E>(
    stretches: &[Stretch],
    detail: Detail,
    records: &Records,
    mut visit: impl FnMut(Slice) -> Result<(), E>,
) -> Result<(), E> {
    // Until it ends, a slice holds the weight of all stretches before it.
    let (mut open, mut weight) = (Vec::<Slice>::new(), 0u64);
    let mut close = |open: &mut Vec<Slice>, kept: usize, end_ns: u64, weight: u64| {
        let ended = |slice: Slice| Slice {
            time_ns: slice.time_ns.start..end_ns,
            weight: weight - slice.weight,
            ..slice
        };
        open.drain(kept..).map(ended).try_for_each(&mut visit)
    };
    let (mut cursor, mut end_ns, mut was_wait) = (records.cursor(), 0, false);
    for &Stretch { ref time_ns, stack, weight: own, is_wait } in stretches {
        let mut entered = 0;
        let stack = cursor.move_to(stack, |site, _| {
            entered += 1;
            site.function
        });
        let differs = |&depth: &usize| stack.get(depth) != Some(&open[depth].function);
        let follows = time_ns.start == end_ns && (detail != Detail::Exact || !is_wait && !was_wait);
        let kept =
            if follows { (stack.len() - entered..open.len()).find(differs).unwrap_or(open.len()) } else { 0 };
        close(&mut open, kept, end_ns, weight)?;
        if !is_wait {
            open.iter_mut().rev().take_while(|slice| slice.is_wait).for_each(|slice| slice.is_wait = false);
        }
        let begun =
            |depth| Slice { depth, function: stack[depth], time_ns: time_ns.clone(), weight, is_wait };
        open.extend((kept..stack.len()).map(begun));
        (end_ns, was_wait, weight) = (time_ns.end, is_wait, weight.saturating_add(own));
    }
    close(&mut open, 0, end_ns, weight)
}
