//! Visits a thread's calls in the order in which they began.

use tracesift_dotnet_agent::protocol::wire::Reader;

use super::*;
use crate::Outcome;

/// Twenty times what a page is given, and keeps a damaged one from taking all memory.
const MAX_PAGE_CALLS: usize = 1 << 20;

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
            Step::Over => Some(Self { depth, end_ns }),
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

impl LongCall {
    fn call(&self, depth: usize) -> Call<'_> {
        let (opening, closing) = (&self.opening, &self.closing);
        Call {
            sequence: opening.sequence,
            method: opening.method,
            outcome: closing.outcome,
            depth: depth as u32,
            start_ns: opening.start_ns,
            end_ns: closing.end_ns,
            arguments: &opening.arguments,
            result: &closing.result,
        }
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
        visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        self.walk_range(range_ns, true, visit)
    }

    /// As [`walk`](Self::walk), but quicker, and the calls may lack their values.
    pub fn walk_without_values(
        &self,
        range_ns: Range<u64>,
        visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        self.walk_range(range_ns, false, visit)
    }

    fn walk_range(
        &self,
        range_ns: Range<u64>,
        with_values: bool,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        self.walk_from_page(self.first_page_from(range_ns.start), with_values, |call, callers| {
            within(&range_ns, call.start_ns, call.end_ns, || visit(call, callers))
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
        self.walk_from_page(first, true, |call, callers| match top {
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
        with_values: bool,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        let mut passing = Passing::NOTHING;
        for (index, page) in self.pages.iter().enumerate().skip(first) {
            if passing.covers(page) {
                continue;
            }
            let walked = self.with_calls(page, with_values, |calls, inherited| {
                let (known, new) = calls.split_at(if index == first { 0 } else { inherited });
                let (mut callers, mut passing) = (known.to_vec(), passing);
                for call in new {
                    if call.depth <= passing.depth {
                        callers.truncate(call.depth as usize);
                        passing = Passing::after(visit(call, &callers), call.depth, call.end_ns)?;
                        callers.push(*call);
                    }
                }
                Some(passing)
            })?;
            let Some(next) = walked else { break };
            passing = next;
        }
        Ok(())
    }

    /// Gives `read` the calls that touch a page, and how many of them began before it.
    #[inline]
    pub(super) fn with_calls<T>(
        &self,
        page: &Page,
        with_values: bool,
        read: impl FnOnce(&[Call], usize) -> T,
    ) -> Result<T, Damaged> {
        let column = |chunk: &Chunk| chunk.payload().map_err(|_| Damaged);
        let values = page.values.as_ref().filter(|_| with_values).map(column).transpose()?;
        let (operations, times) = (column(&page.operations)?, column(&page.times)?);
        let mut calls = self.inherited(page);
        let (inherited, columns) = (calls.len(), [Reader(&operations), Reader(&times)]);
        self.decode(page, columns, values.as_deref().map(Reader), &mut calls).ok_or(Damaged)?;
        Ok(read(&calls, inherited))
    }

    fn inherited(&self, page: &Page) -> Vec<Call<'_>> {
        let chain: Vec<usize> =
            std::iter::successors(page.inherited, |&index| self.long_calls[index].caller).collect();
        chain.iter().rev().enumerate().map(|(depth, &index)| self.long_calls[index].call(depth)).collect()
    }

    /// Appends the calls that begin in a page to those that it inherits.
    fn decode<'a>(
        &'a self,
        page: &Page,
        [mut operations, mut times]: [Reader; 2],
        mut values: Option<Reader<'a>>,
        calls: &mut Vec<Call<'a>>,
    ) -> Option<()> {
        let most_calls = calls.len() + MAX_PAGE_CALLS;
        let (mut time_ns, mut sequence, mut depth) =
            (page.time_ns.start, page.first_sequence, calls.len() as u32);
        let mut running = Vec::new();
        calls.reserve(operations.0.len().min(MAX_PAGE_CALLS) / 2);
        while !operations.0.is_empty() {
            let operation: u64 = operations.number()?;
            if operation / 2 == SKIP_SEQUENCE {
                sequence = sequence.checked_add(operations.number()?)?;
                continue;
            }
            time_ns = time_ns.checked_add(times.number()?)?;
            let blob = values.as_mut().filter(|_| operation & 1 == 1).map_or(Some(&[][..]), Reader::blob)?;
            if let Some(method) = (operation / 2).checked_sub(FIRST_METHOD) {
                running.push(Some(calls.len()).filter(|&index| index < most_calls)?);
                let (method, outcome) = (u32::try_from(method).ok()?, Outcome::Unfinished);
                let (start_ns, end_ns) = (time_ns, time_ns);
                calls.push(Call {
                    sequence,
                    method,
                    outcome,
                    depth,
                    start_ns,
                    end_ns,
                    arguments: blob,
                    result: &[],
                });
                (sequence, depth) = (sequence.checked_add(1)?, depth + 1);
            } else {
                depth = depth.checked_sub(1)?;
                if let Some(call) = running.pop().map(|index| &mut calls[index]) {
                    (call.end_ns, call.outcome, call.result) =
                        (time_ns, Outcome::ALL[operation as usize / 2], blob);
                }
            }
        }
        (running.len() == page.opened.len()).then_some(())?;
        for (index, long) in running.into_iter().zip(&self.long_calls[page.opened.clone()]) {
            calls[index] = long.call(calls[index].depth as usize);
        }
        Some(())
    }
}
