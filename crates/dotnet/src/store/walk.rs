//! Visits a thread's calls in the order in which they began.

use super::decode::{PageCalls, column};
use super::*;
use crate::Outcome;

/// How many pages another thread decodes ahead of a long walk.
const PAGES_AHEAD: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call<'a> {
    /// Rises from 1 in each thread.
    pub sequence: u64,
    /// An id in the thread's [`Names`].
    pub method: u32,
    pub outcome: Outcome,
    /// How many traced calls it is inside of.
    pub depth: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Encoded, and empty if not recorded: see [`Call::values`].
    pub arguments: &'a [u8],
    pub result: &'a [u8],
}

impl Call<'_> {
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }
}

/// Where a walk goes after a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Into,
    /// Past the calls that it made.
    Over,
    /// Past those, and past the later calls of its caller.
    Out,
    Stop,
}

/// The call that a walk is stepping over.
#[derive(Clone, Copy)]
pub(super) struct Passing {
    pub depth: u32,
    end_ns: u64,
}

impl Passing {
    pub const NOTHING: Self = Self { depth: u32::MAX, end_ns: 0 };

    /// `None` if the walk stops.
    #[inline]
    pub fn after(step: Step, depth: u32, end_ns: u64) -> Option<Self> {
        match step {
            Step::Into => Some(Self::NOTHING),
            Step::Over | Step::Out => Some(Self { depth, end_ns }),
            Step::Stop => None,
        }
    }

    pub fn covers(&self, page: &Page) -> bool {
        page.time_ns.end < self.end_ns
    }
}

/// Visits a call only if it touches the range.
#[inline]
pub(super) fn within(
    range_ns: &Range<u64>,
    start_ns: u64,
    end_ns: u64,
    visit: impl FnOnce() -> Step,
) -> Step {
    if start_ns >= range_ns.end {
        Step::Stop
    } else if end_ns < range_ns.start {
        Step::Over
    } else {
        visit()
    }
}

impl PageCalls<'_> {
    /// How many of the calls an earlier page of a walk has shown.
    pub(super) fn seen(&self, is_first: bool) -> usize {
        if is_first { 0 } else { self.inherited }
    }

    #[inline]
    fn visit(
        &self,
        is_first: bool,
        mut passing: Passing,
        visit: &mut impl FnMut(&Call, &[Call]) -> Step,
    ) -> Option<Passing> {
        let (seen, new) = self.calls.split_at(self.seen(is_first));
        let mut callers = seen.to_vec();
        for call in new {
            if call.depth <= passing.depth {
                callers.truncate(call.depth as usize);
                let step = visit(call, &callers);
                let passed = callers.last().filter(|_| step == Step::Out).unwrap_or(call);
                passing = Passing::after(step, passed.depth, passed.end_ns)?;
                callers.push(*call);
            }
        }
        Some(passing)
    }
}

impl ThreadCalls {
    /// From the thread's first event to its last.
    pub fn time_ns(&self) -> Range<u64> {
        let ends = self.pages.first().zip(self.pages.last());
        ends.map_or(0..0, |(first, last)| first.time_ns.start..last.time_ns.end)
    }

    /// Gives `visit` each call that touches a time range, with its callers, outermost first.
    pub fn walk(
        &self,
        range_ns: Range<u64>,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        self.walk_from_page(self.first_page_from(range_ns.start), |call, callers| {
            within(&range_ns, call.start_ns, call.end_ns, || visit(call, callers))
        })
    }

    /// As [`walk`](Self::walk), but quicker for one that skips little, and the calls may lack their values.
    pub fn walk_without_values(
        &self,
        range_ns: Range<u64>,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        let pages = &self.pages[self.first_page_from(range_ns.start)..];
        let mut decoded = pages.iter().map(|page| self.calls_in(page, None));
        let mut visit = |call: &Call, callers: &[Call]| {
            within(&range_ns, call.start_ns, call.end_ns, || visit(call, callers))
        };
        let mut walk = |decoded: &mut dyn Iterator<Item = Result<PageCalls, Damaged>>| {
            let mut passing = Passing::NOTHING;
            for (index, calls) in decoded.enumerate() {
                let Some(next) = calls?.visit(index == 0, passing, &mut visit) else { break };
                passing = next;
            }
            Ok(())
        };
        if pages.len() <= 2 * PAGES_AHEAD {
            return walk(&mut decoded);
        }
        std::thread::scope(|scope| {
            let (sender, receiver) = std::sync::mpsc::sync_channel(PAGES_AHEAD);
            scope.spawn(move || decoded.try_for_each(|calls| sender.send(calls).ok()));
            walk(&mut receiver.into_iter())
        })
    }

    pub(super) fn first_page_from(&self, time_ns: u64) -> usize {
        self.pages.partition_point(|page| page.time_ns.end < time_ns)
    }

    /// The page in which a call begins.
    pub(crate) fn page_of(&self, sequence: u64) -> usize {
        self.pages.partition_point(|page| page.first_sequence <= sequence).saturating_sub(1)
    }

    /// As [`walk`](Self::walk), over one call and all that it made.
    pub fn walk_call(&self, sequence: u64, visit: impl FnMut(&Call, &[Call]) -> Step) -> Result<(), Damaged> {
        self.walk_call_from(sequence, sequence, visit)
    }

    /// As [`walk_call`](Self::walk_call), but it may leave out calls that ended before the call `from` began.
    pub(crate) fn walk_call_from(
        &self,
        sequence: u64,
        from: u64,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        let first = self.page_of(sequence.max(from));
        let mut top = None;
        self.walk_from_page(first, |call, callers| match top {
            None if call.sequence < sequence => Step::Into,
            None if call.sequence == sequence => {
                top = Some(call.depth);
                visit(call, callers)
            }
            Some(depth) if call.depth > depth => visit(call, callers),
            _ => Step::Stop,
        })
    }

    pub(crate) fn walk_from_page(
        &self,
        first: usize,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        let mut passing = Passing::NOTHING;
        for (index, page) in self.pages.iter().enumerate().skip(first) {
            if !passing.covers(page) {
                let values = page.values.as_ref().map(column).transpose()?;
                let calls = self.calls_in(page, values.as_deref())?;
                let Some(next) = calls.visit(index == first, passing, &mut visit) else { break };
                passing = next;
            }
        }
        Ok(())
    }
}
