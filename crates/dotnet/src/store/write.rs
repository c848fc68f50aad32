//! Turns one thread's events into chunks.

use std::io;
use std::ops::Range;

use tracesift_dotnet_agent::protocol::wire::Put;
use tracesift_trace::sift::Chunk;
use tracesift_trace::{ProcessId, ThreadId};

use super::outline::{Closing, Opening, Outline};
use super::*;
use crate::Outcome;

/// A page is full at this many bytes of operations or of values. Decoded, it then fits the processor's cache.
const PAGE_OPERATIONS: usize = 48 << 10;
const PAGE_VALUES: usize = 1 << 20;
/// The collector has to keep up with the target.
const LEVEL: i32 = 1;
/// For the pages that follow one whose values did not shrink to half: such data is slow to compress, too.
const HASTY_LEVEL: i32 = -30;
const HASTY_PAGES: u32 = 15;

/// A chunk of whole definitions, as the agent wrote them.
pub fn names_chunk(process: ProcessId, definitions: &[u8]) -> io::Result<Chunk> {
    let mut bytes = Vec::new();
    bytes.number(process.0);
    bytes.extend_from_slice(definitions);
    Chunk::new(NAMES, &bytes)
}

pub struct ThreadWriter {
    pub thread: ThreadId,
    operations: Vec<u8>,
    times: Vec<u8>,
    values: Vec<u8>,
    exceptions: Vec<u8>,
    outline: Outline,
    running: Vec<Running>,
    /// How many of the running calls began in earlier pages.
    inherited: usize,
    next_sequence: u64,
    hasty_pages: u32,
}

struct Running {
    call: CallRef,
    start_ns: u64,
    arguments: Range<u32>,
}

impl ThreadWriter {
    pub fn new(thread: ThreadId, start_ns: u64) -> Self {
        Self {
            thread,
            operations: Vec::new(),
            times: Vec::new(),
            values: Vec::new(),
            exceptions: Vec::new(),
            outline: Outline {
                thread: thread.0,
                start_ns,
                end_ns: start_ns,
                first_sequence: 1,
                ..Outline::default()
            },
            running: Vec::new(),
            inherited: 0,
            next_sequence: 1,
            hasty_pages: 0,
        }
    }

    /// The calls that have not ended, outermost first.
    pub fn running(&self) -> impl DoubleEndedIterator<Item = CallRef> + ExactSizeIterator {
        self.running.iter().map(|running| running.call)
    }

    pub fn last_time_ns(&self) -> u64 {
        self.outline.end_ns
    }

    /// Makes `sequence` the number of the next call, if it is higher than that would be.
    pub fn skip_to(&mut self, sequence: u64) {
        if sequence > self.next_sequence {
            self.operations.number(SKIP_SEQUENCE * 2);
            self.operations.number(sequence - self.next_sequence);
            self.next_sequence = sequence;
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, time_ns: u64, method: u32, arguments: &[u8]) {
        self.event(time_ns, FIRST_METHOD + u64::from(method), arguments);
        let end = self.values.len() as u32;
        let call = CallRef { sequence: self.next_sequence, method };
        self.running.push(Running {
            call,
            start_ns: self.outline.end_ns,
            arguments: end - arguments.len() as u32..end,
        });
        self.next_sequence += 1;
        self.outline.call_count += 1;
    }

    #[inline(always)]
    pub fn leave(&mut self, time_ns: u64, outcome: Outcome, result: &[u8]) {
        if self.running.pop().is_some() {
            self.event(time_ns, outcome as u64, result);
            if self.running.len() < self.inherited {
                self.close_inherited(outcome, result);
            }
        }
    }

    #[cold]
    fn close_inherited(&mut self, outcome: Outcome, result: &[u8]) {
        self.inherited -= 1;
        self.outline.closings.push(Closing { end_ns: self.outline.end_ns, outcome, result: result.to_vec() });
    }

    pub fn leave_all(&mut self, time_ns: u64) {
        while !self.running.is_empty() {
            self.leave(time_ns, Outcome::Unfinished, &[]);
        }
    }

    #[inline(always)]
    fn event(&mut self, time_ns: u64, operation: u64, blob: &[u8]) {
        // A thread that moves between processors can see the clock step back.
        let elapsed_ns = time_ns.saturating_sub(self.outline.end_ns);
        self.outline.end_ns += elapsed_ns;
        self.times.number(elapsed_ns);
        self.operations.number(operation * 2 + u64::from(!blob.is_empty()));
        if !blob.is_empty() {
            self.values.blob(blob);
        }
    }

    /// Notes a throw, which is `Incomplete`, or a later status. `payload` is the agent's.
    pub fn exception(&mut self, time_ns: u64, status: ExceptionStatus, payload: &[u8]) {
        let call = self.running().next_back().unwrap_or(CallRef { sequence: 0, method: 0 });
        for number in [self.thread.0.into(), time_ns, status as u64, call.sequence, call.method.into()] {
            self.exceptions.number(number);
        }
        self.exceptions.blob(payload);
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.operations.len() >= PAGE_OPERATIONS || self.values.len() + self.exceptions.len() >= PAGE_VALUES
    }

    fn take_values(&mut self) -> io::Result<Chunk> {
        let chunk =
            Chunk::with_level(VALUES, &self.values, if self.hasty_pages > 0 { HASTY_LEVEL } else { LEVEL })?;
        let is_noise = self.values.len() > PAGE_OPERATIONS && chunk.file_len() > self.values.len() as u64 / 2;
        self.hasty_pages = self.hasty_pages.checked_sub(1).unwrap_or(if is_noise { HASTY_PAGES } else { 0 });
        self.values.clear();
        Ok(chunk)
    }

    /// Ends the page.
    pub fn flush(&mut self, chunks: &mut Vec<Chunk>) -> io::Result<()> {
        if !self.exceptions.is_empty() {
            chunks.push(Chunk::with_level(EXCEPTIONS, &std::mem::take(&mut self.exceptions), LEVEL)?);
        }
        if self.operations.is_empty() {
            return Ok(());
        }
        let opening = |running: &Running| Opening {
            sequence: running.call.sequence,
            method: running.call.method,
            start_ns: running.start_ns,
            arguments: self.values[running.arguments.start as usize..running.arguments.end as usize].to_vec(),
        };
        self.outline.openings = self.running[self.inherited..].iter().map(opening).collect();
        for (kind, column) in [(OPERATIONS, &mut self.operations), (TIMES, &mut self.times)] {
            chunks.push(Chunk::with_level(kind, column, LEVEL)?);
            column.clear();
        }
        if !self.values.is_empty() {
            chunks.push(self.take_values()?);
        }
        chunks.push(Chunk::with_level(OUTLINE, &self.outline.to_bytes(), LEVEL)?);
        let Outline { thread, end_ns, .. } = self.outline;
        self.outline = Outline {
            thread,
            start_ns: end_ns,
            end_ns,
            first_sequence: self.next_sequence,
            ..Outline::default()
        };
        self.inherited = self.running.len();
        Ok(())
    }
}
