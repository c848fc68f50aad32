//! Work on records that needs no order across processors, and so can run on every core.

use crate::record::{Kind, Record};

/// Picks the records of a buffer that a visitor needs, and notes what it would have to work out from each.
pub trait Digest: Copy + Send + 'static {
    type Note: Copy + Send + 'static;

    /// Takes all of `records`, which follow each other on one processor, and keeps them in that order.
    fn digest<'a>(self, records: impl Iterator<Item = Record<'a>>, kept: Kept<'a, Self::Note>);
}

/// A function keeps the records that it has a note for.
impl<F, N> Digest for F
where
    F: Fn(&Record<'_>) -> Option<N> + Copy + Send + 'static,
    N: Copy + Send + 'static,
{
    type Note = N;

    #[inline]
    fn digest<'a>(self, records: impl Iterator<Item = Record<'a>>, mut kept: Kept<'a, N>) {
        for record in records {
            if let Some(note) = self(&record) {
                kept.push(&record, note);
            }
        }
    }
}

/// A kept record's place in its buffer.
#[derive(Clone, Copy)]
pub(super) struct Entry<N> {
    pub time: u64,
    pub start: u32,
    pub len: u16,
    pub kind: Kind,
    pub note: N,
}

/// The records of one buffer that will be visited.
pub struct Kept<'a, N> {
    pub(super) bytes: &'a [u8],
    pub(super) entries: &'a mut Vec<Entry<N>>,
}

impl<'a, N> Kept<'a, N> {
    #[inline(always)]
    pub fn push(&mut self, record: &Record<'a>, note: N) {
        let start = (record.bytes.as_ptr().addr() - self.bytes.as_ptr().addr()) as u32;
        let (time, len, kind) = (record.time, record.bytes.len() as u16, record.kind);
        self.entries.push(Entry { time, start, len, kind, note });
    }

    /// The time and the note of the last one.
    #[inline]
    pub fn last_mut(&mut self) -> Option<(u64, &mut N)> {
        self.entries.last_mut().map(|entry| (entry.time, &mut entry.note))
    }

    /// Takes the last one back.
    #[inline]
    pub fn pop(&mut self) {
        self.entries.pop();
    }

    /// How many are kept so far.
    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The note of the one that was pushed when so many were kept.
    #[inline]
    pub fn note_mut(&mut self, count: usize) -> Option<&mut N> {
        self.entries.get_mut(count).map(|entry| &mut entry.note)
    }
}
