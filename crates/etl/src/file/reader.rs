//! Streams the records of a file in time order.
//!
//! Each processor's buffers are in order already, so the reader holds one buffer for each processor and
//! merges them, while other cores load and expand the next ones.

use std::io;
use std::sync::Arc;

use super::buffer::{BufferHeader, FLUSHED, HEADER_LEN};
use super::cursor::{Cursor, Loader, Pass};
use super::digest::Digest;
use super::index::{self, Damage, Index, Place, is_etl};
use super::input::Input;
use super::pool::Pool;
use crate::header::{Header, MODE_COMPRESSED};
use crate::record::Record;

/// How many buffers the busy processors load ahead of their use.
const AHEAD_FOR_EACH_WORKER: usize = 3;
/// The most that is loaded ahead, beside one buffer of each processor.
const READ_AHEAD_BYTES: usize = 16 << 20;
/// This many plain bytes, or a sixteenth as many compressed ones, are read sooner without other threads.
const SMALL_BYTES: u64 = 4 << 20;
/// The most that one compressed buffer of each processor may expand to together.
const MAX_OPEN_BYTES: u64 = 1 << 30;
/// Real files expand tenfold.
const MAX_EXPANSION: u64 = 1024;
const EXPANSION_ALLOWANCE: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it does not start as an .etl file does; copy or record it again")]
    NotEtl,
    #[error("it ends inside its .etl header; copy it again")]
    NoHeader,
    #[error(
        "its buffers are compressed with {0}, which tracesift cannot expand; run `xperf -merge IN OUT` on it"
    )]
    Compression(&'static str),
    #[error("it needs more than 1 GiB for one buffer of each processor, so it is damaged; copy it again")]
    TooLarge,
    #[error("it expands to over {MAX_EXPANSION} times its size, so it is damaged; copy it again")]
    ExpandsTooFar,
}

pub struct Reader {
    input: Arc<dyn Input>,
    header: Header,
    index: Index,
}

impl Reader {
    pub fn new(input: impl Input) -> Result<Self, ReadError> {
        let size = input.size()?;
        let mut start = vec![0; size.min(HEADER_LEN as u64 + (1 << 16)) as usize];
        input.read_into(0, &mut start)?;
        let (buffer, records) =
            start.split_first_chunk().filter(|_| is_etl(&start)).ok_or(ReadError::NotEtl)?;
        let buffer = BufferHeader::parse(buffer);
        let header =
            Record::parse(records, 0, 0).as_ref().and_then(Header::parse).ok_or(ReadError::NoHeader)?;
        match buffer.state & 0xFFFF {
            _ if header.mode & MODE_COMPRESSED == 0 => {}
            0 | FLUSHED => {}
            2 => return Err(ReadError::Compression("LZNT1")),
            4 => return Err(ReadError::Compression("XPRESS Huffman")),
            _ => return Err(ReadError::Compression("an unknown method")),
        }
        let first = Place { offset: 0, stored: size.min(buffer.size.into()) as u32, header: buffer };
        let index = index::build(&input, first, &header)?;
        let expanded =
            |place: &Place| if place.header.is_compressed() { u64::from(place.header.end) } else { 0 };
        let largest = index.streams.iter().filter_map(|places| places.iter().map(expanded).max());
        if largest.sum::<u64>() > MAX_OPEN_BYTES {
            return Err(ReadError::TooLarge);
        }
        if index.streams.iter().flatten().map(expanded).sum::<u64>()
            > EXPANSION_ALLOWANCE + size * MAX_EXPANSION
        {
            return Err(ReadError::ExpandsTooFar);
        }
        Ok(Self { input: Arc::new(input), header, index })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Visits every readable record, the header's first. Records of one tick go by processor, so their
    /// order survives a rewrite of the file.
    pub fn for_each(&self, mut visit: impl FnMut(&Record<'_>)) -> io::Result<Damage> {
        Ok(self.for_each_kept(|_: &Record<'_>| Some(()), |record, ()| visit(record))?.damage)
    }

    /// As [`Reader::for_each`], for the records that `digest` keeps. That runs ahead, on all cores.
    pub fn for_each_kept<D: Digest>(
        &self,
        digest: D,
        mut visit: impl FnMut(&Record<'_>, &D::Note),
    ) -> io::Result<Pass> {
        let streams = &self.index.streams;
        let work =
            |place: &Place| u64::from(place.stored) * if place.header.is_compressed() { 16 } else { 1 };
        let pool = Pool::new(streams.iter().flatten().map(work).sum::<u64>() > SMALL_BYTES);
        let mut loader = Loader {
            input: &self.input,
            digest,
            ahead: 1 + AHEAD_FOR_EACH_WORKER * pool.workers(),
            room: READ_AHEAD_BYTES / (self.header.buffer_size as usize).max(1 << 16),
            pool,
            spare: Vec::new(),
            turns: 0,
            pass: Pass { records: 0, last_tick: 0, damage: self.index.damage },
        };
        let mut cursors: Vec<Cursor<'_, D>> =
            streams.iter().map(|places| Cursor::new(places, &mut loader)).collect();
        let (first, cursors) = cursors.split_first_mut().expect("the stream of the first buffer");
        while first.next_time(&mut loader)?.is_some() {
            let (record, note) = first.take();
            visit(&record, note);
        }

        // A tournament tree of (time, cursor): the leaves are its second half, and the earliest is at 1.
        let key = |time: Option<u64>, cursor: usize| {
            time.map_or(u128::MAX, |time| u128::from(time) << 64 | cursor as u128)
        };
        let leaves = cursors.len().next_power_of_two();
        let mut tree = vec![u128::MAX; 2 * leaves];
        let mut enter = |cursor: usize, mut earliest: u128| {
            let mut node = leaves + cursor;
            while node > 1 {
                tree[node] = earliest;
                earliest = earliest.min(tree[node ^ 1]);
                node /= 2;
            }
            earliest
        };
        let mut earliest = u128::MAX;
        for (index, cursor) in cursors.iter_mut().enumerate() {
            earliest = enter(index, key(cursor.next_time(&mut loader)?, index));
        }
        while let Some(cursor) = cursors.get_mut(earliest as usize) {
            let (record, note) = cursor.take();
            visit(&record, note);
            earliest = enter(earliest as usize, key(cursor.next_time(&mut loader)?, earliest as usize));
        }
        Ok(loader.pass)
    }
}
