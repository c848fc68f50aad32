//! Ranges of addresses with their lifetimes, where a later record can tell of an earlier time.

use rustc_hash::FxHashMap;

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
    until_ns: Option<u64>,
    pub content: T,
}

#[derive(Debug)]
pub(super) struct Regions<T> {
    rows: Vec<Region<T>>,
    newest: FxHashMap<u64, u32>,
    /// Rows by start, each with the highest end up to it. Made when it is first needed.
    sorted: Vec<(u64, u64, u32)>,
}

impl<T> Default for Regions<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), newest: FxHashMap::default(), sorted: Vec::new() }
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
        let end = start.saturating_add(size);
        let known = self.newest.get(&start).map(|&index| index as usize);
        let index = known
            .filter(|&index| phase != Phase::Start && self.rows[index].until_ns.is_none())
            .unwrap_or_else(|| {
                let vacant_since_ns =
                    known.map_or(0, |index| *self.rows[index].until_ns.get_or_insert(time_ns));
                let from_ns = if phase == Phase::Start { time_ns } else { vacant_since_ns };
                self.newest.insert(start, self.rows.len() as u32);
                self.rows.push(Region { start, end, from_ns, until_ns: None, content: content() });
                self.rows.len() - 1
            });
        if phase == Phase::End {
            self.rows[index].until_ns = Some(time_ns);
        }
        &mut self.rows[index].content
    }

    pub fn newest_at(&mut self, start: u64) -> Option<&mut T> {
        Some(&mut self.rows[*self.newest.get(&start)? as usize].content)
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
                let gone_ns = until_ns.filter(|_| !lingering).map(|until_ns| until_ns.saturating_add(1));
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
