//! Follows a perf map or a jitdump while its runtime writes it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use super::Clock;
use crate::code::{Load, Time, jitdump, perf_map};
use crate::target::Target;

/// More at once would keep the recorder from its rings.
const STEP_BYTES: u64 = 1 << 20;

pub enum Format {
    PerfMap,
    Jitdump(jitdump::Reader),
}

pub struct Tail {
    file: File,
    format: Format,
    position: u64,
    /// The start of a line or record whose end is still to come.
    unread: Vec<u8>,
    /// The file's length at the last look, and when the bytes before it that are not read yet were written.
    known: (u64, Time),
    looked_ns: u64,
}

impl Tail {
    /// `None` if the process has written no such file.
    pub fn open(target: &Target, path: &Path, format: Format, clock: Clock) -> io::Result<Option<Self>> {
        let Some(file) = target.open_own(path)? else { return Ok(None) };
        let known = (file.metadata()?.len(), Time::At(0));
        Ok(Some(Self { file, format, position: 0, unread: Vec::new(), known, looked_ns: clock.now_ns() }))
    }

    /// Whether more is known to be there.
    pub fn is_behind(&self) -> bool {
        self.position < self.known.0
    }

    /// Whether the runtime is known to hold some of a jitdump back. V8 and CPython write it in large blocks.
    pub fn is_cut(&self) -> bool {
        matches!(self.format, Format::Jitdump(_))
            && !self.is_behind()
            && (self.position == 0 || !self.unread.is_empty())
    }

    pub fn read(&mut self, clock: Clock, loads: &mut Vec<Load>) -> io::Result<()> {
        if !self.is_behind() {
            self.look(clock)?;
        }
        let wanted = (self.known.0 - self.position).min(STEP_BYTES);
        if wanted == 0 {
            return Ok(());
        }
        match (&self.file).take(wanted).read_to_end(&mut self.unread)? {
            0 => self.known.0 = self.position,
            length => self.position += length as u64,
        }
        let (mut input, written, now_ns) = (&self.unread[..], self.known.1, clock.now_ns());
        let stamped = |stamp: Option<u64>| {
            let time_ns = stamp.map(|stamp| stamp.saturating_sub(clock.origin_ns));
            time_ns.filter(|&time_ns| time_ns <= now_ns).map_or(written, Time::At)
        };
        let outcome = match &mut self.format {
            Format::PerfMap => perf_map::read(&mut input, written, loads),
            Format::Jitdump(reader) => reader.read(&mut input, stamped, loads),
        };
        self.unread.drain(..self.unread.len() - input.len());
        outcome.map_err(io::Error::other)
    }

    fn look(&mut self, clock: Clock) -> io::Result<()> {
        let (before_ns, length) = (clock.now_ns(), self.file.metadata()?.len());
        // Java writes its map anew each time that it is asked for one.
        if length < self.position && matches!(self.format, Format::PerfMap) {
            self.file.rewind()?;
            (self.position, self.unread) = (0, Vec::new());
        }
        self.known = (length.max(self.position), Time::Between(self.looked_ns, clock.now_ns()));
        self.looked_ns = before_ns;
        Ok(())
    }
}
