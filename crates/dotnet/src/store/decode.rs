//! Turns a page into its calls.

use tracesift_dotnet_agent::protocol::wire::Reader;

use super::*;
use crate::Outcome;

/// Twenty times what a page is given, and keeps a damaged one from taking all memory.
const MAX_PAGE_CALLS: usize = 1 << 20;

/// The calls that touch a page, in the order in which they began.
pub(super) struct PageCalls<'a> {
    pub calls: Vec<Call<'a>>,
    /// How many began in earlier pages.
    pub inherited: usize,
}

pub(super) fn column(chunk: &Chunk) -> Result<Vec<u8>, Damaged> {
    chunk.payload().map_err(|_| Damaged)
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
    pub(super) fn calls_in<'a>(
        &'a self,
        page: &Page,
        values: Option<&'a [u8]>,
    ) -> Result<PageCalls<'a>, Damaged> {
        let (operations, times) = (column(&page.operations)?, column(&page.times)?);
        let mut calls = self.inherited(page);
        let (inherited, columns) = (calls.len(), [Reader(&operations), Reader(&times)]);
        self.decode(page, columns, values.map(Reader), &mut calls).ok_or(Damaged)?;
        Ok(PageCalls { calls, inherited })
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
