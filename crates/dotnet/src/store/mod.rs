//! Calls as chunks of a trace. `docs/dotnet-internals.md` describes the format.
//!
//! A thread's events are cut into pages that stay compressed until they are walked. Each page has an
//! outline of the calls that cross its edges, so the outlines alone tell what is running where any page
//! starts, and when each of those calls ends.

mod coarse;
mod decode;
mod load;
mod outline;
#[cfg(test)]
mod tests;
mod walk;
mod write;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use coarse::Span;
pub use load::has_calls;
use tracesift_trace::sift::{Chunk, ChunkKind};
use tracesift_trace::{ProcessId, ThreadId};
pub use walk::{Call, Step};
pub(crate) use write::{ThreadWriter, names_chunk};

use crate::{ExceptionStatus, Names};

const NAMES: ChunkKind = *b"NDEF";
const OPERATIONS: ChunkKind = *b"NOPS";
const TIMES: ChunkKind = *b"NTIM";
const VALUES: ChunkKind = *b"NVAL";
/// Follows the columns of its page.
const OUTLINE: ChunkKind = *b"NOUT";
const EXCEPTIONS: ChunkKind = *b"NEXC";

// An operation is one of these or an outcome, times two, plus one if it has a blob among the values.
const SKIP_SEQUENCE: u64 = 4;
const FIRST_METHOD: u64 = 5;

/// Over all processes of a trace. PowerShell with its whole framework defines 1 MB and 10,000.
pub(crate) const MAX_NAME_BYTES: usize = 1 << 30;
pub(crate) const MAX_DEFINITIONS: usize = 10_000_000;

/// The calls in a trace.
pub struct Calls {
    /// By process.
    pub names: Vec<Arc<Names>>,
    pub threads: Vec<ThreadCalls>,
    /// In the order in which they were thrown.
    pub exceptions: Vec<Exception>,
}

pub struct ThreadCalls {
    pub id: ThreadId,
    pub process: ProcessId,
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub names: Arc<Names>,
    pub call_count: u64,
    pages: Vec<Page>,
    /// The calls that cross the edge of a page.
    long_calls: Vec<LongCall>,
}

struct Page {
    time_ns: Range<u64>,
    first_sequence: u64,
    /// The innermost long call that is running when the page starts.
    inherited: Option<usize>,
    /// The long calls that start here.
    opened: Range<usize>,
    operations: Chunk,
    times: Chunk,
    values: Option<Chunk>,
    /// For charts. `None` if the page is damaged.
    summary: OnceLock<Option<Box<[Span]>>>,
}

struct LongCall {
    caller: Option<usize>,
    opening: outline::Opening,
    closing: outline::Closing,
}

/// Names one call of a thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallRef {
    pub sequence: u64,
    pub method: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    /// An index into [`Calls::threads`].
    pub thread: usize,
    pub time_ns: u64,
    pub type_name: String,
    pub message: Option<String>,
    pub status: ExceptionStatus,
    /// The nearest traced calls.
    pub thrown_in: Option<CallRef>,
    pub caught_in: Option<CallRef>,
}

/// A chunk of calls passed its checksum, but breaks the format or its limits.
#[derive(Debug)]
pub struct Damaged;

impl std::fmt::Display for Damaged {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("its .NET calls break the .sift format or pass its limits; record it again")
    }
}

impl std::error::Error for Damaged {}

impl Calls {
    /// Whether any arguments or results were recorded.
    pub fn has_values(&self) -> bool {
        self.threads.iter().flat_map(|thread| &thread.pages).any(|page| page.values.is_some())
    }
}
