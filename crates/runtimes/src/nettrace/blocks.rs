//! The framing of a .nettrace stream: its header, its blocks, and the rows of an event block.
//!
//! Versions 4 and 5 wrap each block in a serialized object, and version 6 in four bytes.

use tracesift_etl::Fields;

use super::{MAGIC, NettraceError};

const OLD_SIGNATURE: &[u8] = b"!FastSerialization.1";
const NEWEST_VERSION: u32 = 6;
const OLD_TRACE_LEN: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    End,
    Trace,
    Events,
    Metadata,
    SequencePoint,
    Stacks,
    Threads,
    RemovedThreads,
    Other,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Header {
    pub is_version_6: bool,
    /// Year, month, weekday, day, hour, minute, second and millisecond, in UTC.
    pub started: [u16; 8],
    pub first_tick: u64,
    pub hz: u64,
    pub pointer_size: usize,
    pub pid: u32,
    pub processors: u32,
    pub sample_interval_ns: u32,
}

/// Gives each block with its content. A block that the file cuts gives what there is of it.
#[derive(Clone)]
pub(super) struct Blocks<'a> {
    input: Fields<'a>,
    file_len: usize,
    is_version_6: bool,
}

pub(super) fn string<'a>(input: &mut Fields<'a>) -> Option<std::borrow::Cow<'a, str>> {
    let length = input.varint()?.try_into().ok()?;
    input.take(length).map(String::from_utf8_lossy)
}

/// Bytes after a u16 count of them.
pub(super) fn sized<'a>(input: &mut Fields<'a>) -> Option<Fields<'a>> {
    let length = input.u16()?;
    input.take(length.into()).map(Fields::new)
}

pub(super) fn open(file: &[u8]) -> Result<(Header, Blocks<'_>), NettraceError> {
    let mut input = Fields::new(file);
    let reserved = input.skip(MAGIC.len()).and_then(Fields::u32).ok_or(NettraceError::NoHeader)?;
    if reserved == 0 {
        let version = input.u32().ok_or(NettraceError::NoHeader)?;
        if version != NEWEST_VERSION {
            return Err(NettraceError::Version(version));
        }
    }
    input.skip(if reserved == 0 { 4 } else { OLD_SIGNATURE.len() }).ok_or(NettraceError::NoHeader)?;
    let mut blocks = Blocks { input, file_len: file.len(), is_version_6: reserved == 0 };
    let first = blocks.next().filter(|(kind, _)| *kind == Kind::Trace);
    Ok((
        first.and_then(|(_, content)| header(content, reserved == 0)).ok_or(NettraceError::NoHeader)?,
        blocks,
    ))
}

fn header(mut input: Fields<'_>, is_version_6: bool) -> Option<Header> {
    let mut header = Header { is_version_6, ..Header::default() };
    for part in &mut header.started {
        *part = input.u16()?;
    }
    (header.first_tick, header.hz) = (input.u64()?, input.u64().filter(|&hz| hz > 0)?);
    header.pointer_size = input.u32().filter(|size| matches!(size, 4 | 8))? as usize;
    if !is_version_6 {
        (header.pid, header.processors, header.sample_interval_ns) =
            (input.u32()?, input.u32()?, input.u32()?);
        return Some(header);
    }
    for _ in 0..input.u32()? {
        let (key, value) = (string(&mut input)?, string(&mut input)?.parse().unwrap_or(0));
        match &*key {
            "ProcessId" => header.pid = value,
            "HardwareThreadCount" => header.processors = value,
            "ExpectedCPUSamplingRate" => header.sample_interval_ns = value,
            _ => {}
        }
    }
    Some(header)
}

impl<'a> Blocks<'a> {
    /// The blocks in the last bytes of a stream that has `file_len` so far.
    pub fn resume(header: &Header, rest: &'a [u8], file_len: usize) -> Self {
        Self { input: Fields::new(rest), file_len, is_version_6: header.is_version_6 }
    }

    pub fn unread(&self) -> usize {
        self.input.rest.len()
    }

    /// The next block, unless some of it is still to come.
    pub fn next_whole(&mut self) -> Option<(Kind, Fields<'a>)> {
        let mut ahead = self.clone();
        let (kind, length) = ahead.start()?;
        let content = Fields::new(ahead.input.take(length)?);
        *self = ahead;
        Some((kind, content))
    }

    /// The kind and length of the block that starts here.
    fn start(&mut self) -> Option<(Kind, usize)> {
        use Kind::*;
        if !self.is_version_6 {
            return self.old_start();
        }
        let word = self.input.u32()? as usize;
        let kinds = [End, Trace, Events, Metadata, SequencePoint, Stacks, Threads, RemovedThreads];
        Some((kinds.get(word >> 24).copied().unwrap_or(Other), word & 0xFF_FFFF))
    }

    fn old_start(&mut self) -> Option<(Kind, usize)> {
        const NULL: u8 = 1;
        const BEGIN: u8 = 5;
        const END: u8 = 6;
        let input = &mut self.input;
        match input.u8().and_then(|tag| if tag == END { input.u8() } else { Some(tag) })? {
            NULL => return Some((Kind::End, 0)),
            tag => (tag == BEGIN && input.array()? == [BEGIN, NULL]).then_some(())?,
        }
        let name_len = input.skip(8)?.u32()?;
        let kind = match input.take(name_len as usize)? {
            b"Trace" => Kind::Trace,
            b"EventBlock" => Kind::Events,
            b"MetadataBlock" => Kind::Metadata,
            b"StackBlock" => Kind::Stacks,
            b"SPBlock" => Kind::SequencePoint,
            _ => Kind::Other,
        };
        if kind == Kind::Trace {
            return input.skip(1).map(|_| (kind, OLD_TRACE_LEN));
        }
        let length = input.skip(1)?.u32()?;
        let offset = self.file_len - input.rest.len();
        input.skip(offset.next_multiple_of(4) - offset).map(|_| (kind, length as usize))
    }
}

impl<'a> Iterator for Blocks<'a> {
    type Item = (Kind, Fields<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (kind, length) = self.start()?;
        Some((kind, Fields::new(self.input.take(length.min(self.input.rest.len()))?)))
    }
}

/// An event. In versions 4 and 5 its threads are ids, and in version 6 indexes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Row<'a> {
    pub metadata: u32,
    pub sequence: u32,
    pub thread: u64,
    pub capture_thread: u64,
    pub cpu: u32,
    pub stack: u32,
    pub tick: u64,
    pub payload: &'a [u8],
}

pub(super) struct Rows<'a> {
    input: Fields<'a>,
    compressed: bool,
    is_version_6: bool,
    previous: Row<'a>,
}

impl<'a> Rows<'a> {
    pub fn new(block: Fields<'a>, is_version_6: bool) -> Self {
        let mut start = block;
        let (header_len, flags) = (start.u16().unwrap_or(0), start.u16().unwrap_or(0));
        let input = Fields::new(block.rest.get(header_len.into()..).unwrap_or(block.rest));
        Self { input, compressed: flags & 1 != 0, is_version_6, previous: Row::default() }
    }

    /// The bytes that were not a whole row, once the rows have run out.
    pub fn skipped(&self) -> usize {
        self.input.rest.len()
    }

    /// Each field is that of the previous row unless a flag says that it follows.
    fn compressed_row(&self, input: &mut Fields<'a>) -> Option<Row<'a>> {
        let (flags, mut row) = (input.u8()?, self.previous);
        let has = |bit: u8| flags >> bit & 1 != 0;
        if has(0) {
            row.metadata = input.varint()? as u32;
        }
        if has(1) {
            row.sequence = row.sequence.wrapping_add(input.varint()? as u32);
            (row.capture_thread, row.cpu) = (input.varint()?, input.varint()? as u32);
        }
        row.sequence = row.sequence.wrapping_add(1);
        if has(2) {
            row.thread = input.varint()?;
        }
        if has(3) {
            row.stack = input.varint()? as u32;
        }
        row.tick = row.tick.wrapping_add(input.varint()?);
        if !self.is_version_6 {
            input.skip(16 * (usize::from(has(4)) + usize::from(has(5))))?;
        } else if has(4) {
            input.varint()?;
        }
        let length = if has(7) { input.varint()?.try_into().ok()? } else { row.payload.len() };
        Some(Row { payload: input.take(length)?, ..row })
    }

    fn plain_row(&self, input: &mut Fields<'a>) -> Option<Row<'a>> {
        let (metadata, sequence) = (input.skip(4)?.u32()? & !(1 << 31), input.u32()?);
        let (thread, capture_thread, cpu, stack, tick) =
            (input.u64()?, input.u64()?, input.u32()?, input.u32()?, input.u64()?);
        let length = input.skip(if self.is_version_6 { 4 } else { 32 })?.u32()? as usize;
        let payload = input.take(length)?;
        if !self.is_version_6 {
            input.skip((length.next_multiple_of(4) - length).min(input.rest.len()))?;
        }
        Some(Row { metadata, sequence, thread, capture_thread, cpu, stack, tick, payload })
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        let mut input = self.input;
        self.previous =
            if self.compressed { self.compressed_row(&mut input) } else { self.plain_row(&mut input) }?;
        self.input = input;
        Some(self.previous)
    }
}
