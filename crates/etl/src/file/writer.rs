//! Writes an .etl file as Windows' merge step does.

use std::collections::VecDeque;
use std::io::{self, Seek, SeekFrom, Write};

use super::buffer::{self, BufferHeader, HEADER_LEN};
use super::pool::{Job, Pool, Ticket};
use super::xpress::Compressor;
use crate::compose::{Composer, Origin};
use crate::decode::hook;
use crate::header::{Header, MODE_COMPRESSED};
use crate::record::Record;

/// It holds the largest record that ETW logs.
const BUFFER_LEN: usize = 1 << 16;
/// The first buffer of a compressed file.
const SHORT_LEN: usize = 512;
/// Sequential and relogged.
const MODE_MERGED: u32 = 0x0001_0001;
const MAX_IN_FLIGHT: usize = 32;

/// A buffer on its way to the file.
#[derive(Default)]
struct Outgoing {
    header: BufferHeader,
    records: Vec<u8>,
    packed: Vec<u8>,
}

impl Job for Outgoing {
    type Scratch = Compressor;

    fn run(&mut self, compressor: &mut Compressor) {
        compressor.compress(&self.records, &mut self.packed);
    }
}

/// Takes records in time order. It keeps the first error for [`Writer::flush`] and [`Writer::finish`],
/// so that it can be fed from a callback.
pub struct Writer<W> {
    out: W,
    /// What the header will say. A live recorder sets the end time and the losses before it finishes.
    pub header: Header,
    filling: Vec<Outgoing>,
    spare: Vec<Outgoing>,
    pool: Pool<Outgoing>,
    in_flight: VecDeque<Ticket>,
    last_tick: u64,
    records: u64,
    bytes: u64,
    oversized: u32,
    error: Option<io::Error>,
}

impl<W: Write + Seek> Writer<W> {
    /// Starts a file at the beginning of `out`, with the clock and the machine of `source`.
    pub fn new(out: W, source: &Header, compressed: bool) -> io::Result<Self> {
        let mode = if compressed { MODE_MERGED | MODE_COMPRESSED } else { MODE_MERGED };
        let header = Header { buffer_size: BUFFER_LEN as u32, mode, buffers_written: 1, ..source.clone() };
        let mut writer = Self {
            out,
            last_tick: header.first_tick,
            header,
            filling: Vec::new(),
            spare: Vec::new(),
            pool: Pool::new(compressed),
            in_flight: VecDeque::new(),
            records: 1,
            bytes: if compressed { SHORT_LEN } else { BUFFER_LEN } as u64,
            oversized: 0,
            error: None,
        };
        writer.write_header()?;
        Ok(writer)
    }

    /// The size of the file so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The records so far, the header's included.
    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn push(&mut self, record: &Record<'_>) {
        let cpu = usize::from(record.cpu);
        if record.padded_len() > BUFFER_LEN - HEADER_LEN {
            self.oversized = self.oversized.saturating_add(1);
            return;
        }
        if self.filling.len() <= cpu {
            self.filling.resize_with(cpu + 1, Outgoing::default);
        }
        if HEADER_LEN + self.filling[cpu].records.len() + record.padded_len() > BUFFER_LEN {
            self.seal(cpu);
        }
        let Outgoing { header, records, .. } = &mut self.filling[cpu];
        records.reserve(BUFFER_LEN - records.len());
        records.extend_from_slice(record.bytes);
        records.resize(records.len().next_multiple_of(8), 0);
        header.time = record.time;
        self.last_tick = self.last_tick.max(record.time);
        self.records += 1;
    }

    /// Writes the full buffers and the header, so that the file opens if the writer is killed.
    pub fn flush(&mut self) -> io::Result<()> {
        self.drain(0);
        match &self.error {
            Some(error) => Err(io::Error::new(error.kind(), error.to_string())),
            None => self.write_header(),
        }
    }

    /// As [`Writer::flush`], with the partly filled buffers too. Each takes 64 KB in a plain file.
    pub fn flush_all(&mut self) -> io::Result<()> {
        (0..self.filling.len()).for_each(|cpu| self.seal(cpu));
        self.flush()
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.header.end_time == 0 {
            self.header.end_time = self.header.filetime(self.last_tick);
        }
        self.header.events_lost = self.header.events_lost.saturating_add(self.oversized);
        self.flush_all()?;
        Ok(self.out)
    }

    fn is_compressed(&self) -> bool {
        self.header.mode & MODE_COMPRESSED != 0
    }

    fn seal(&mut self, cpu: usize) {
        if self.filling[cpu].records.is_empty() {
            return;
        }
        let mut full = std::mem::replace(&mut self.filling[cpu], self.spare.pop().unwrap_or_default());
        full.header.cpu = cpu as u16;
        if self.is_compressed() {
            self.in_flight.push_back(self.pool.submit(full));
            self.drain(MAX_IN_FLIGHT);
        } else {
            self.write(full);
        }
    }

    fn drain(&mut self, leave: usize) {
        while self.in_flight.len() > leave
            && let Some(ticket) = self.in_flight.pop_front()
        {
            let full = self.pool.wait(ticket);
            self.write(full);
        }
    }

    fn write(&mut self, mut full: Outgoing) {
        let end = (HEADER_LEN + full.records.len()) as u32;
        let (body, flags) = if self.is_compressed() {
            (&full.packed, buffer::PROCESSOR_INDEX | buffer::COMPRESSED)
        } else {
            full.records.resize(BUFFER_LEN - HEADER_LEN, 0xFF);
            (&full.records, buffer::PROCESSOR_INDEX)
        };
        let header = BufferHeader {
            size: (HEADER_LEN + body.len()) as u32,
            saved_end: end,
            time: self.header.filetime(full.header.time),
            sequence: self.header.buffers_written.into(),
            state: buffer::FLUSHED,
            end,
            flags,
            ..full.header
        };
        if self.error.is_none() {
            self.error = self.out.write_all(&header.bytes()).and_then(|()| self.out.write_all(body)).err();
        }
        self.bytes += u64::from(header.size);
        self.header.buffers_written = self.header.buffers_written.saturating_add(1);
        self.header.processors = self.header.processors.max(u32::from(header.cpu) + 1);
        full.records.clear();
        self.spare.push(full);
    }

    fn write_header(&mut self) -> io::Result<()> {
        let (time, pointer_size) = (self.header.first_tick, self.header.own_pointer_size());
        let mut composer = Composer::default();
        let origin = Origin { time, cpu: 0, pid: 0, tid: 0, pointer_size };
        let record =
            composer.kernel(origin, hook::HEADER, 2, &self.header.payload()).expect("a short record");
        let size = if self.is_compressed() { SHORT_LEN } else { BUFFER_LEN };
        let end = (HEADER_LEN + record.padded_len()) as u32;
        let header = BufferHeader {
            size: size as u32,
            saved_end: end,
            state: if self.is_compressed() { buffer::FLUSHED } else { 0 },
            end,
            flags: buffer::FLUSH_MARKER,
            kind: buffer::TYPE_HEADER,
            ..BufferHeader::default()
        };
        let mut bytes = [&header.bytes(), record.bytes].concat();
        bytes.resize(end as usize, 0);
        bytes.resize(size, 0xFF);
        self.out.rewind()?;
        self.out.write_all(&bytes)?;
        self.out.seek(SeekFrom::Start(self.bytes))?;
        self.out.flush()
    }
}
