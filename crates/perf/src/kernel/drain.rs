//! Reads the rings in place, merged by time.
//!
//! A round takes only records stamped before it began. Whatever such a record depends on, like the
//! mapping that a sample lies in, was then already written, to whichever ring.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tracesift_unwind::Piece;

use super::ring::Ring;
use crate::records::{self, LIVE_PARTS, Origin, Record};

/// A record with what came before it in its ring.
pub struct Entry<'a> {
    pub ring: usize,
    pub cpu: u16,
    pub origin: Origin,
    pub record: Record<'a>,
    /// The stack that BPF copied for this sample.
    pub pieces: &'a [Piece<'a>],
}

/// Tells the records that hold a piece of a stack from the rest.
pub trait PieceReader {
    fn piece<'a>(&self, cpu: u16, origin: &Origin, record: &Record<'a>) -> Option<Piece<'a>>;
}

struct Cursor<'a> {
    cpu: u16,
    runs: [&'a [u64]; 3],
    next: Option<(Origin, Record<'a>)>,
    pieces: Vec<Piece<'a>>,
    read_words: usize,
    /// Pieces stay in the ring until their sample is handled.
    handled_words: usize,
    /// How far the records have been asked into the cache.
    fetched_words: usize,
}

impl Cursor<'_> {
    /// Another CPU wrote the ring, and a walk up a stack would wait for each of its lines in turn.
    #[inline]
    fn fetch_ahead(&mut self) {
        const AHEAD_WORDS: usize = 1024;
        const LINE_WORDS: usize = 8;
        let Some(run) = self.runs.iter().find(|run| !run.is_empty()) else { return };
        let ahead = self.fetched_words.saturating_sub(self.read_words)..run.len().min(AHEAD_WORDS);
        self.fetched_words = self.read_words + ahead.end;
        for _word in run.get(ahead).unwrap_or_default().iter().step_by(LINE_WORDS) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: it is only a hint, and every x86-64 processor has it.
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(_word).cast());
            }
        }
    }

    /// Moves to the next record that is no piece, and returns its time.
    fn advance(&mut self, pieces: &impl PieceReader) -> Option<u64> {
        self.handled_words = self.read_words;
        self.pieces.clear();
        loop {
            let words = self.runs.iter_mut().find_map(records::take)?;
            self.read_words += words.len();
            self.fetch_ahead();
            let Some((origin, record)) = records::parse(words, LIVE_PARTS) else { continue };
            match pieces.piece(self.cpu, &origin, &record) {
                Some(piece) => self.pieces.push(piece),
                None => return Some(self.next.insert((origin, record)).0.time_ns),
            }
        }
    }
}

/// Handles the records up to `until_ns`, which was read from the clock before this call, and frees
/// their room.
pub fn drain(rings: &mut [Ring], until_ns: u64, pieces: &impl PieceReader, mut handle: impl FnMut(Entry)) {
    let mut cursors = Vec::with_capacity(rings.len());
    let mut earliest = BinaryHeap::new();
    for (index, ring) in rings.iter_mut().enumerate() {
        let (cpu, runs) = (ring.cpu, ring.unread());
        let mut cursor = Cursor {
            cpu,
            runs,
            next: None,
            pieces: Vec::new(),
            read_words: 0,
            handled_words: 0,
            fetched_words: 0,
        };
        earliest.extend(cursor.advance(pieces).map(|time_ns| Reverse((time_ns, index))));
        cursors.push(cursor);
    }
    while let Some(mut top) = earliest.peek_mut().filter(|top| top.0.0 <= until_ns) {
        let Reverse((_, ring)) = *top;
        let cursor = &mut cursors[ring];
        if let Some((origin, record)) = cursor.next.take() {
            handle(Entry { ring, cpu: cursor.cpu, origin, record, pieces: &cursor.pieces });
        }
        match cursor.advance(pieces) {
            Some(time_ns) => *top = Reverse((time_ns, ring)),
            None => _ = std::collections::binary_heap::PeekMut::pop(top),
        }
    }
    let handled: Vec<usize> = cursors.iter().map(|cursor| cursor.handled_words).collect();
    rings.iter_mut().zip(handled).for_each(|(ring, words)| ring.release(words));
}
