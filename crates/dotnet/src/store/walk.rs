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
        let first = self.pages.partition_point(|page| page.time_ns.end < range_ns.start);
        self.walk_from_page(first, with_values, |call, callers| match call {
            _ if call.start_ns >= range_ns.end => Step::Stop,
            _ if call.end_ns < range_ns.start => Step::Over,
            _ => visit(call, callers),
        })
    }

    /// As [`walk`](Self::walk), over one call and all that it made.
    pub fn walk_call(
        &self,
        sequence: u64,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        let first = self.pages.partition_point(|page| page.first_sequence <= sequence).saturating_sub(1);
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

    fn walk_from_page(
        &self,
        first: usize,
        with_values: bool,
        mut visit: impl FnMut(&Call, &[Call]) -> Step,
    ) -> Result<(), Damaged> {
        // The depth and the end of the call that is being stepped over.
        let mut over = (u32::MAX, 0);
        for (index, page) in self.pages.iter().enumerate().skip(first) {
            if page.time_ns.end < over.1 {
                continue;
            }
            let column = |chunk: &Chunk| chunk.payload().map_err(|_| Damaged);
            let values = page.values.as_ref().filter(|_| with_values).map(column).transpose()?;
            let (operations, times) = (column(&page.operations)?, column(&page.times)?);
            let mut calls = self.inherited(page);
            let inherited = calls.len();
            self.decode(
                page,
                [Reader(&operations), Reader(&times)],
                values.as_deref().map(Reader),
                &mut calls,
            )
            .ok_or(Damaged)?;

            let (known, new) = calls.split_at(if index == first { 0 } else { inherited });
            let mut callers = known.to_vec();
            for call in new {
                if call.depth > over.0 {
                    continue;
                }
                callers.truncate(call.depth as usize);
                over = match visit(call, &callers) {
                    Step::Into => (u32::MAX, 0),
                    Step::Over => (call.depth, call.end_ns),
                    Step::Stop => return Ok(()),
                };
                callers.push(*call);
            }
        }
        Ok(())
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
