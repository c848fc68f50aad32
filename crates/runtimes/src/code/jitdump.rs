//! `jit-PID.dump`, as Linux's `jitdump-specification.txt` describes it.

use std::sync::Arc;

use tracesift_etl::Fields;

use super::{Code, Content, Damaged, Label, Lines, Load, Time};

const MAGIC: u32 = 0x4A69_5444;
const HEADER_BYTES: usize = 40;
const RECORD_HEADER_BYTES: usize = 16;
const MAX_RECORD_BYTES: usize = 64 << 20;

const LOAD: u32 = 0;
const MOVE: u32 = 1;
const LINES: u32 = 2;

/// V8 adds the size of an ELF header to the addresses of its lines, to suit `perf inject`.
const V8_LINE_SHIFT: u64 = 0x40;

#[derive(Default)]
pub struct Reader {
    /// `None` until the header is read.
    has_own_clock: Option<bool>,
    /// The last record of lines, which comes before its code.
    lines: Vec<u8>,
}

#[derive(Default)]
struct LineTable {
    files: Vec<String>,
    /// An offset in the code, the number of a file, and a line.
    rows: Vec<(u64, u32, u32)>,
}

impl Reader {
    /// Takes the whole records from the start of `input`. `time` gets each one's reading of the monotonic
    /// clock, or `None` where the runtime uses another.
    pub fn read(
        &mut self,
        input: &mut &[u8],
        time: impl Fn(Option<u64>) -> Time,
        loads: &mut Vec<Load>,
    ) -> Result<(), Damaged> {
        while let Some(record) = self.next_record(input)? {
            match self.has_own_clock {
                Some(is_own) => loads.extend(self.record(record, |stamp| time((!is_own).then_some(stamp)))),
                None => self.has_own_clock = Some(record.rest[32] & 1 != 0),
            }
        }
        Ok(())
    }

    fn next_record<'a>(&self, input: &mut &'a [u8]) -> Result<Option<Fields<'a>>, Damaged> {
        let mut start = Fields::new(input);
        let (Some(first), Some(second), Some(third)) = (start.u32(), start.u32(), start.u32()) else {
            return Ok(None);
        };
        let (size, least) = match self.has_own_clock {
            Some(_) => (second as usize, RECORD_HEADER_BYTES),
            None if first == MAGIC => (third as usize, HEADER_BYTES),
            None => return Err(Damaged("it is not a jitdump")),
        };
        if !(least..=MAX_RECORD_BYTES).contains(&size) {
            return Err(Damaged("it has a record of an impossible size"));
        }
        Ok(input.split_off(..size).map(Fields::new))
    }

    fn record(&mut self, mut record: Fields<'_>, time: impl Fn(u64) -> Time) -> Option<Load> {
        let (kind, time) = (record.u32()?, time(record.skip(4)?.u64()?));
        match kind {
            LOAD => {
                let (start, size, name) = (record.skip(16)?.u64()?, record.u64()?, record.skip(8)?.narrow());
                let v8 = Label::of_v8(&String::from_utf8_lossy(name));
                let lines =
                    LineTable::parse(Fields::new(&std::mem::take(&mut self.lines)), start, size, v8.as_ref());
                let (label, lines) =
                    (v8.unwrap_or_else(|| Label::parse(name)), lines.map(|lines| Box::new(lines) as _));
                let content = Content::New(Arc::new(Code { label, lines }));
                Some(Load { start, size, content, time })
            }
            MOVE => {
                let content = Content::MovedFrom(record.skip(16)?.u64()?);
                Some(Load { start: record.u64()?, size: record.u64()?, content, time })
            }
            LINES => {
                self.lines = record.rest.to_vec();
                None
            }
            _ => None,
        }
    }
}

impl LineTable {
    /// `None` unless the record is about this code, and sound.
    fn parse<'a>(mut record: Fields<'a>, start: u64, size: u64, v8: Option<&'a Label>) -> Option<Self> {
        const SAME_FILE: &[u8] = b"\xFF";
        let base =
            record.u64().filter(|&address| address == start)?.checked_add(v8.map_or(0, |_| V8_LINE_SHIFT))?;
        let script = v8.and_then(|label| label.module.as_deref()).unwrap_or_default().as_bytes();
        let (mut table, mut last_file) = (Self::default(), None);
        for _ in 0..record.u64()? {
            let (offset, line) =
                (record.u64()?.checked_sub(base).filter(|&offset| offset <= size)?, record.u32()?);
            let file = file_name(record.skip(4)?, script);
            if file != SAME_FILE && last_file.replace(file) != Some(file) {
                let path = str::from_utf8(file).ok().filter(|path| !path.contains(char::is_control))?;
                table.files.push(path.strip_prefix("file://").unwrap_or(path).into());
            }
            table.rows.push((offset, table.files.len().checked_sub(1)? as u32, line));
        }
        table.rows.sort_by_key(|row| row.0);
        Some(table)
    }
}

/// Node.js 20 writes the path of a function's `script` from memory that it has freed, where the allocator
/// has overwritten the start.
fn file_name<'a>(record: &mut Fields<'a>, script: &'a [u8]) -> &'a [u8] {
    const OVERWRITTEN_BYTES: usize = 16;
    let (written, intact) =
        (record.rest.split_at_checked(OVERWRITTEN_BYTES), script.get(OVERWRITTEN_BYTES..));
    match written
        .zip(intact)
        .and_then(|((start, rest), intact)| Some((start, rest.strip_prefix(intact)?.strip_prefix(&[0])?)))
    {
        Some((start, rest)) if start.contains(&0) => {
            record.rest = rest;
            script
        }
        _ => record.narrow(),
    }
}

impl Lines for LineTable {
    fn at(&self, offset: u64) -> Option<(String, u32)> {
        let up_to = self.rows.partition_point(|row| row.0 <= offset);
        self.rows[..up_to].last().map(|&(_, file, line)| (self.files[file as usize].clone(), line))
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.rows) + self.files.iter().map(|file| size_of_val(file) + file.len()).sum::<usize>()
    }
}
