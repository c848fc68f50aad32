//! Reads, expands and digests one buffer, on any core.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::buffer::HEADER_LEN;
use super::digest::{Digest, Entry, Kept};
use super::index::Place;
use super::input::Input;
use super::pool::Job;
use super::xpress;
use crate::record::Record;

/// A larger plain buffer is loaded in slices of this size, which stay in the cache and hold any record.
const SLICE_LEN: usize = 1 << 16;

/// A buffer's records from one of them on.
#[derive(Clone, Copy)]
pub(super) struct Part {
    place: Place,
    start: usize,
    /// The time of the record before it.
    time: u64,
}

impl Part {
    pub fn first_of(place: Place) -> Self {
        Self { place, start: 0, time: 0 }
    }

    /// The bytes of records from here on, and how many of the bytes on disk the file has.
    fn lengths(&self) -> (usize, usize) {
        let from = HEADER_LEN + self.start;
        (
            (self.place.header.end as usize).saturating_sub(from),
            (self.place.stored as usize).saturating_sub(from),
        )
    }

    /// How many bytes of records one load of it holds at most.
    fn room(&self) -> usize {
        let (expected, stored) = self.lengths();
        if self.place.header.is_compressed() { expected } else { stored.min(expected).min(SLICE_LEN) }
    }

    pub fn is_sliced(&self) -> bool {
        let (expected, stored) = self.lengths();
        !self.place.header.is_compressed() && expected.min(stored) > SLICE_LEN
    }
}

/// Where a thread reads and expands a part. Memory that no other core has read is much quicker to fill.
#[derive(Default)]
pub(super) struct Scratch {
    packed: Vec<u8>,
    bytes: Vec<u8>,
}

impl Scratch {
    /// Returns how many bytes of records there are.
    fn read(&mut self, input: &dyn Input, part: &Part) -> io::Result<usize> {
        let (Place { offset, header, .. }, (expected, stored)) = (part.place, part.lengths());
        let offset = offset + (HEADER_LEN + part.start) as u64;
        let records = fit(&mut self.bytes, part.room());
        if !header.is_compressed() {
            return input.read_into(offset, records).map(|()| records.len());
        }
        let packed = fit(&mut self.packed, stored);
        input.read_into(offset, packed)?;
        let expanded = xpress::expand(packed, &mut self.bytes, expected);
        // What a cut stream gives is right as far as it goes. A damaged one can be wrong anywhere.
        Ok(expanded.filter(|&length| length == expected || part.place.stored < header.size).unwrap_or(0))
    }
}

/// The kept records of a part. Its memory is used again for later ones.
pub(super) struct Loaded<N> {
    bytes: Vec<u8>,
    pub entries: Vec<Entry<N>>,
    cpu: u16,
    /// Kept or not.
    pub records: u64,
    pub last_tick: u64,
    pub skipped_bytes: usize,
    pub rest: Option<Part>,
}

impl<N> Default for Loaded<N> {
    fn default() -> Self {
        let (bytes, entries) = Default::default();
        Self { bytes, entries, cpu: 0, records: 0, last_tick: 0, skipped_bytes: 0, rest: None }
    }
}

impl<N> Loaded<N> {
    #[inline]
    pub fn record(&self, entry: &Entry<N>) -> Record<'_> {
        let Entry { time, start, len, kind, .. } = *entry;
        Record { bytes: &self.bytes[start as usize..][..len.into()], time, cpu: self.cpu, kind }
    }

    fn make_room(&mut self, part: &Part) {
        let expected = part.lengths().0;
        reserve(&mut self.bytes, part.room());
        self.entries.clear();
        self.entries.shrink_to(expected.max(SLICE_LEN) / 8);
        self.entries.reserve(expected.min(SLICE_LEN) / 64);
    }

    fn split(&mut self, bytes: &[u8], part: &Part, digest: impl Digest<Note = N>) {
        let (length, cpu) = (bytes.len(), part.place.header.cpu);
        let (mut start, mut time, mut count, mut last_tick) = (0, part.time, 0, 0);
        let records = std::iter::from_fn(
            #[inline(always)]
            || {
                let record = Record::parse(bytes.get(start..)?, cpu, time)?;
                (start, time) = (start + record.padded_len(), record.time);
                (count, last_tick) = (count + 1, last_tick.max(time));
                Some(record)
            },
        );
        digest.digest(records, Kept { bytes, entries: &mut self.entries });
        (self.cpu, self.records, self.last_tick) = (cpu, count, last_tick);

        self.rest =
            (part.is_sliced() && start > 0).then_some(Part { start: part.start + start, time, ..*part });
        let expected = part.lengths().0;
        let only_filler =
            || length >= expected.min(SLICE_LEN) && bytes.iter().skip(start).all(|&byte| byte == 0xFF);
        let whole = self.rest.is_some() || part.place.stored == part.place.header.size && only_filler();
        self.skipped_bytes = if whole { 0 } else { expected.saturating_sub(start) };
    }

    /// Takes the bytes of the kept records: copies of them, or the whole memory if they nearly fill it.
    fn keep_bytes(&mut self, all: &mut Vec<u8>, length: usize) {
        let kept: usize = self.entries.iter().map(|entry| usize::from(entry.len)).sum();
        if kept > length - length / 8 {
            return std::mem::swap(&mut self.bytes, all);
        }
        self.bytes.clear();
        for Entry { start, len, .. } in &mut self.entries {
            let from = std::mem::replace(start, self.bytes.len() as u32) as usize;
            self.bytes.extend_from_slice(&all[from..][..usize::from(*len)]);
        }
    }
}

/// Memory passes between processors, so one with huge buffers must not make them all huge.
fn reserve(bytes: &mut Vec<u8>, length: usize) {
    let needed = length + xpress::SLACK;
    if !(needed..=2 * needed.max(SLICE_LEN)).contains(&bytes.capacity()) {
        *bytes = Vec::with_capacity(needed.next_multiple_of(4096));
    }
}

/// The first `length` bytes. New memory is first touched here, by the thread that loads it.
fn fit(bytes: &mut Vec<u8>, length: usize) -> &mut [u8] {
    reserve(bytes, length);
    bytes.resize(bytes.len().max(length + xpress::SLACK), 0);
    &mut bytes[..length]
}

pub(super) struct Load<D: Digest> {
    input: Arc<dyn Input>,
    part: Part,
    digest: D,
    buffer: Loaded<D::Note>,
    outcome: io::Result<()>,
}

impl<D: Digest> Load<D> {
    pub fn new(input: Arc<dyn Input>, part: Part, digest: D, mut buffer: Loaded<D::Note>) -> Self {
        // A worker would first have to grow a heap of its own.
        buffer.make_room(&part);
        Self { input, part, digest, buffer, outcome: Ok(()) }
    }

    pub fn into_loaded(self) -> io::Result<Loaded<D::Note>> {
        self.outcome.map(|()| self.buffer)
    }
}

impl<D: Digest> Job for Load<D> {
    const WATCH: Duration = Duration::from_micros(200);

    type Scratch = Scratch;

    fn run(&mut self, scratch: &mut Scratch) {
        self.outcome = scratch.read(&*self.input, &self.part).map(|length| {
            self.buffer.split(&scratch.bytes[..length], &self.part, self.digest);
            self.buffer.keep_bytes(&mut scratch.bytes, length);
        });
    }
}
