//! Loads the buffers of one processor ahead of their use, and steps through their records.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use super::digest::Digest;
use super::index::{Damage, Place};
use super::input::Input;
use super::load::{Load, Loaded, Part};
use super::pool::{Pool, Ticket};
use crate::record::Record;

/// What one reading of a file met, whether it was visited or not.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub records: u64,
    /// The highest time of a record.
    pub last_tick: u64,
    pub damage: Damage,
}

/// What the cursors of one file share.
pub(super) struct Loader<'a, D: Digest> {
    pub input: &'a Arc<dyn Input>,
    pub digest: D,
    pub pool: Pool<Load<D>>,
    /// How many buffers the busy cursors load ahead together.
    pub ahead: usize,
    /// How many more may be, beside one for each cursor. A cursor that was busy once keeps its own for long.
    pub room: usize,
    pub spare: Vec<Loaded<D::Note>>,
    /// How often a cursor has gone on to its next buffer.
    pub turns: usize,
    pub pass: Pass,
}

pub(super) struct Cursor<'a, D: Digest> {
    unrequested: std::slice::Iter<'a, Place>,
    requested: VecDeque<Ticket>,
    /// The last request is for a slice, and only loading that tells where the next one starts.
    blocked: bool,
    last_turn: usize,
    current: Loaded<D::Note>,
    position: usize,
}

impl<'a, D: Digest> Cursor<'a, D> {
    pub fn new(places: &'a [Place], loader: &mut Loader<'_, D>) -> Self {
        let (requested, current) = Default::default();
        let mut cursor = Self {
            unrequested: places.iter(),
            requested,
            blocked: false,
            last_turn: 0,
            current,
            position: 0,
        };
        cursor.request(1, loader);
        cursor
    }

    fn request(&mut self, depth: usize, loader: &mut Loader<'_, D>) {
        self.blocked &= !self.requested.is_empty();
        let extra_before = self.requested.len().saturating_sub(1);
        let depth = depth.min(1 + extra_before + loader.room);
        while !self.blocked
            && self.requested.len() < depth
            && let Some(part) =
                self.current.rest.take().or_else(|| self.unrequested.next().copied().map(Part::first_of))
        {
            self.blocked = part.is_sliced();
            let buffer = loader.spare.pop().unwrap_or_default();
            let load = Load::new(Arc::clone(loader.input), part, loader.digest, buffer);
            self.requested.push_back(loader.pool.submit(load));
        }
        loader.room -= self.requested.len().saturating_sub(1) - extra_before;
    }

    /// The time of the record that [`Cursor::take`] gives, if there is one.
    #[inline]
    pub fn next_time(&mut self, loader: &mut Loader<'_, D>) -> io::Result<Option<u64>> {
        match self.current.entries.get(self.position) {
            Some(entry) => Ok(Some(entry.time)),
            None => self.next_part(loader),
        }
    }

    #[cold]
    fn next_part(&mut self, loader: &mut Loader<'_, D>) -> io::Result<Option<u64>> {
        while let Some(ticket) = self.requested.pop_front() {
            loader.room += usize::from(!self.requested.is_empty());
            let loaded = loader.pool.wait(ticket).into_loaded()?;
            loader.spare.push(std::mem::replace(&mut self.current, loaded));
            self.position = 0;
            // A processor that fills every third buffer gets a third of those that are loaded ahead.
            loader.turns += 1;
            let share = loader.turns - std::mem::replace(&mut self.last_turn, loader.turns);
            self.request(loader.ahead.div_ceil(share), loader);
            let pass = &mut loader.pass;
            pass.records += self.current.records;
            pass.last_tick = pass.last_tick.max(self.current.last_tick);
            if self.current.skipped_bytes > 0 {
                pass.damage.skip(self.current.skipped_bytes as u64);
            }
            if let Some(entry) = self.current.entries.first() {
                return Ok(Some(entry.time));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn take(&mut self) -> (Record<'_>, &D::Note) {
        let entry = &self.current.entries[self.position];
        self.position += 1;
        (self.current.record(entry), &entry.note)
    }
}
