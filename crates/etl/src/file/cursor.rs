//! Loads the buffers of one processor ahead of their use, and steps through their records.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use super::buffer::HEADER_LEN;
use super::index::{Damage, Place};
use super::input::Input;
use super::pool::{Job, Pool, Ticket};
use super::xpress;
use crate::record::{Kind, Record};

/// A larger plain buffer is loaded in slices of this size, which stay in the cache and hold any record.
const SLICE_LEN: usize = 1 << 17;

/// A buffer's records from one of them on.
#[derive(Clone, Copy)]
struct Part {
    place: Place,
    start: usize,
    /// The time of the record before it.
    time: u64,
}

impl Part {
    /// The bytes of records from here on, and how many of the bytes on disk the file has.
    fn lengths(&self) -> (usize, usize) {
        let from = HEADER_LEN + self.start;
        (
            (self.place.header.end as usize).saturating_sub(from),
            (self.place.stored as usize).saturating_sub(from),
        )
    }

    fn is_sliced(&self) -> bool {
        let (expected, stored) = self.lengths();
        !self.place.header.is_compressed() && expected.min(stored) > SLICE_LEN
    }
}

/// A record's place in the loaded bytes.
#[derive(Clone, Copy)]
struct Entry {
    time: u64,
    start: u32,
    len: u16,
    kind: Kind,
}

/// The records of a part. Its memory is used again for later ones.
#[derive(Default)]
struct Loaded {
    packed: Vec<u8>,
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    cpu: u16,
    skipped: usize,
    rest: Option<Part>,
}

impl Loaded {
    fn load(&mut self, input: &dyn Input, part: &Part) -> io::Result<()> {
        let (Place { offset, header, .. }, (expected, stored)) = (part.place, part.lengths());
        let read = |into: &mut Vec<u8>, length: usize| {
            let room = &mut with_room(into, length)[..length];
            input.read_into(offset + (HEADER_LEN + part.start) as u64, room).map(|()| length)
        };
        let length = if header.is_compressed() {
            read(&mut self.packed, stored)?;
            let expanded =
                xpress::expand(&self.packed[..stored], with_room(&mut self.bytes, expected), expected);
            // What a cut stream gives is right as far as it goes. A damaged one can be wrong anywhere.
            expanded.filter(|&length| length == expected || part.place.stored < header.size).unwrap_or(0)
        } else {
            read(&mut self.bytes, stored.min(expected).min(SLICE_LEN))?
        };

        self.cpu = header.cpu;
        self.entries.clear();
        let (bytes, mut start, mut time) = (&self.bytes[..length], 0, part.time);
        while let Some(record) = bytes.get(start..).and_then(|rest| Record::parse(rest, header.cpu, time)) {
            time = record.time;
            self.entries.push(Entry {
                time,
                start: start as u32,
                len: record.bytes.len() as u16,
                kind: record.kind,
            });
            start += record.padded_len();
        }
        self.rest =
            (part.is_sliced() && start > 0).then_some(Part { start: part.start + start, time, ..*part });
        let only_filler =
            || length >= expected.min(SLICE_LEN) && bytes.iter().skip(start).all(|&byte| byte == 0xFF);
        let whole = self.rest.is_some() || part.place.stored == header.size && only_filler();
        self.skipped = if whole { 0 } else { expected.saturating_sub(start) };
        Ok(())
    }
}

/// At least `length` bytes, and the slack that expanding needs.
fn with_room(bytes: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if bytes.len() < length + xpress::SLACK {
        *bytes = vec![0; (length + xpress::SLACK).next_multiple_of(4096)];
    }
    bytes
}

pub(super) struct Load {
    input: Arc<dyn Input>,
    part: Part,
    buffer: Loaded,
    outcome: io::Result<()>,
}

impl Job for Load {
    fn run(&mut self) {
        self.outcome = self.buffer.load(&*self.input, &self.part);
    }
}

/// What the cursors of one file share.
pub(super) struct Loader<'a> {
    pub input: &'a Arc<dyn Input>,
    pub pool: Pool<Load>,
    /// How many buffers each cursor loads ahead.
    pub depth: usize,
    pub damage: Damage,
}

pub(super) struct Cursor<'a> {
    unrequested: std::slice::Iter<'a, Place>,
    requested: VecDeque<Ticket>,
    /// The last request is for a slice, and only loading that tells where the next one starts.
    blocked: bool,
    spare: Vec<Loaded>,
    current: Loaded,
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(places: &'a [Place], loader: &mut Loader<'_>) -> Self {
        let (requested, spare, current) = Default::default();
        let mut cursor =
            Self { unrequested: places.iter(), requested, blocked: false, spare, current, position: 0 };
        cursor.request(1, loader);
        cursor
    }

    fn request(&mut self, depth: usize, loader: &mut Loader<'_>) {
        self.blocked &= !self.requested.is_empty();
        while !self.blocked
            && self.requested.len() < depth
            && let Some(part) = self
                .current
                .rest
                .take()
                .or_else(|| Some(Part { place: *self.unrequested.next()?, start: 0, time: 0 }))
        {
            self.blocked = part.is_sliced();
            let buffer = self.spare.pop().unwrap_or_default();
            self.requested.push_back(loader.pool.submit(Load {
                input: Arc::clone(loader.input),
                part,
                buffer,
                outcome: Ok(()),
            }));
        }
    }

    /// The time of the record that [`Cursor::take`] gives, if there is one.
    #[inline]
    pub fn next_time(&mut self, loader: &mut Loader<'_>) -> io::Result<Option<u64>> {
        match self.current.entries.get(self.position) {
            Some(entry) => Ok(Some(entry.time)),
            None => self.next_part(loader),
        }
    }

    #[cold]
    fn next_part(&mut self, loader: &mut Loader<'_>) -> io::Result<Option<u64>> {
        while let Some(ticket) = self.requested.pop_front() {
            let load = loader.pool.wait(ticket);
            load.outcome?;
            self.spare.push(std::mem::replace(&mut self.current, load.buffer));
            self.position = 0;
            self.request(loader.depth, loader);
            if self.current.skipped > 0 {
                loader.damage.skip(self.current.skipped as u64);
            }
            if let Some(entry) = self.current.entries.first() {
                return Ok(Some(entry.time));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn take(&mut self) -> Record<'_> {
        let Entry { time, start, len, kind } = self.current.entries[self.position];
        self.position += 1;
        Record {
            bytes: &self.current.bytes[start as usize..][..len.into()],
            time,
            cpu: self.current.cpu,
            kind,
        }
    }
}
