//! Reads the perf.data files of Linux's `perf record`, on any system.
//!
//! `header` describes the events and the machine, `stream` cuts the data into records, `order` sorts
//! those by time, and `track` turns them into rows.

mod bytes;
mod code;
mod description;
mod event;
mod header;
mod local;
mod order;
mod stream;
mod track;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::time::SystemTime;

use tracesift_trace::{Module, Trace};

use self::order::Queue;
use self::stream::Ending;
use self::track::Tracker;
use crate::records::halves;

const MAGIC: &[u8] = b"PERFILE2";
const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";

/// The records that perf itself writes have kinds from here up.
const FIRST_OF_PERF: u32 = 64;
const FINISHED_ROUND: u32 = 68;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its perf.data header is cut or damaged; copy or record it again")]
    NoHeader,
    #[error(
        "it is the perf.data of a big-endian machine, which tracesift cannot read; use `perf script` on it"
    )]
    BigEndian,
    #[error("its samples lie in other files; record without `--threads`")]
    Directory,
    #[error(
        "it lists over {} kinds of event, so it is damaged; copy or record it again",
        description::MAX_EVENTS
    )]
    TooManyEvents,
    #[error(
        "it expands to over {} times its size, so it is damaged; copy or record it again",
        stream::MAX_EXPANSION
    )]
    ExpandsTooFar,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Whether tracepoints also become events with fields.
    pub with_events: bool,
    /// When the file was last written. It tells whether this machine still has what was recorded.
    pub written: Option<SystemTime>,
    /// Opens the binary with a module's identity, to unwind copied stacks through it.
    pub find_binary: &'a dyn Fn(&Module) -> Option<File>,
}

pub fn is_perf_data(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || start.starts_with(BIG_ENDIAN_MAGIC)
}

/// A cut or damaged file gives the records before the fault, and is marked incomplete.
pub fn read(mut input: impl Read + Seek, options: Options<'_>) -> Result<Trace, ReadError> {
    let header::Header { description, data_bytes, is_whole } = header::read(&mut input)?;
    let (mut tracker, mut queue, mut records) = (Tracker::new(description, options), Queue::default(), 0);
    let ending = stream::for_each(input, data_bytes, |record, attachment| {
        records += 1;
        match halves(record[0]).0 {
            FINISHED_ROUND => queue.end_round(|record| tracker.handle(record)),
            FIRST_OF_PERF.. => tracker.description.observe(record, attachment)?,
            _ => queue.push(record, tracker.description.time_of(record), |record| tracker.handle(record)),
        }
        Ok(())
    })?;
    queue.finish(|record| tracker.handle(record));

    let mut trace = tracker.finish();
    trace.info.source_records = Some(records);
    let fault = match ending {
        Ending::Damaged => "The perf.data file is damaged, and only what comes before the fault was read.",
        Ending::Whole if is_whole => return Ok(trace),
        _ => "The perf.data file is cut short, or perf was killed before it could finish it.",
    };
    trace.complete = false;
    trace.info.notice(fault, "Copy or record it again.");
    Ok(trace)
}
