//! Ranges of addresses with their lifetimes, where a later record can tell of an earlier time.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::decode::Phase;

/// The times, both included, for which an answer holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    from_ns: u64,
    to_ns: u64,
}

impl Window {
    pub const ALWAYS: Self = Self { from_ns: 0, to_ns: u64::MAX };

    #[inline]
    pub fn holds(&self, time_ns: u64) -> bool {
        (self.from_ns..=self.to_ns).contains(&time_ns)
    }

    #[inline]
    pub fn narrow(&mut self, other: Self) {
        *self = Self { from_ns: self.from_ns.max(other.from_ns), to_ns: self.to_ns.min(other.to_ns) };
    }

    /// Keeps the side of a change that `time_ns` is on.
    fn split(&mut self, change_ns: u64, time_ns: u64) {
        if change_ns <= time_ns {
            self.from_ns = self.from_ns.max(change_ns);
        } else {
            self.to_ns = self.to_ns.min(change_ns - 1);
        }
    }
}

#[derive(Debug)]
pub(super) struct Region<T> {
    pub start: u64,
    end: u64,
    from_ns: u64,
    /// [`NEVER`] while it is loaded.
    until_ns: u64,
    pub content: T,
}

const NEVER: u64 = u64::MAX;

#[derive(Debug)]
pub(super) struct Regions<T> {
    rows: Vec<Region<T>>,
    /// The newest row of each start.
    newest: HashTable<u32>,
    /// Rows by start, each with the highest end up to it. Made when it is first needed.
    sorted: Vec<(u64, u64, u32)>,
}

impl<T> Default for Regions<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), newest: HashTable::new(), sorted: Vec::new() }
    }
}

impl<T> Regions<T> {
    /// Takes a load, an unload or a listing. What was not seen to load has been there all along.
    pub fn observe(
        &mut self,
        time_ns: u64,
        phase: Phase,
        start: u64,
        size: u64,
        content: impl FnOnce() -> T,
    ) -> &mut T {
        let (next, rows) = (self.rows.len(), &mut self.rows);
        let start_of = |&index: &u32| rows[index as usize].start;
        let entry =
            self.newest.entry(hash(start), |index| start_of(index) == start, |index| hash(start_of(index)));
        let newest = entry.or_insert(next as u32).into_mut();
        let known = rows.get_mut(*newest as usize);
        if phase == Phase::Start || known.as_ref().is_none_or(|known| known.until_ns != NEVER) {
            let vacant_since_ns = known.map_or(0, |known| {
                known.until_ns = if known.until_ns == NEVER { time_ns } else { known.until_ns };
                known.until_ns
            });
            let from_ns = if phase == Phase::Start { time_ns } else { vacant_since_ns };
            let end = start.saturating_add(size);
            rows.push(Region { start, end, from_ns, until_ns: NEVER, content: content() });
            *newest = next as u32;
        }
        let region = &mut rows[*newest as usize];
        if phase == Phase::End {
            region.until_ns = time_ns;
        }
        &mut region.content
    }

    pub fn newest_at(&mut self, start: u64) -> Option<&mut T> {
        let index = *self.newest.find(hash(start), |&index| self.rows[index as usize].start == start)?;
        Some(&mut self.rows[index as usize].content)
    }

    /// The newest region that held `address` at that time. With `lingering`, unloading does not end one.
    pub fn find(
        &mut self,
        address: u64,
        time_ns: u64,
        lingering: bool,
        window: &mut Window,
    ) -> Option<&mut Region<T>> {
        if self.sorted.len() < self.rows.len() {
            self.sort();
        }
        let candidates = self.sorted[..self.sorted.partition_point(|entry| entry.0 <= address)].iter().rev();
        let mut newest = None;
        for &(.., index) in candidates.take_while(|entry| entry.1 > address) {
            let Region { end, from_ns, until_ns, .. } = self.rows[index as usize];
            if address < end {
                let gone_ns = until_ns.checked_add(1).filter(|_| !lingering);
                gone_ns.into_iter().chain([from_ns]).for_each(|change_ns| window.split(change_ns, time_ns));
                if from_ns <= time_ns && gone_ns.is_none_or(|gone_ns| time_ns < gone_ns) {
                    newest = newest.max(Some((from_ns, index)));
                }
            }
        }
        newest.map(|(_, index)| &mut self.rows[index as usize])
    }

    fn sort(&mut self) {
        let new = self.rows.iter().zip(0..).skip(self.sorted.len());
        self.sorted.extend(new.map(|(row, index)| (row.start, 0, index)));
        self.sorted.sort_by_key(|entry| entry.0);
        let mut highest_end = 0;
        for (_, end, index) in &mut self.sorted {
            highest_end = highest_end.max(self.rows[*index as usize].end);
            *end = highest_end;
        }
    }
}

fn hash(start: u64) -> u64 {
    FxBuildHasher.hash_one(start)
}
