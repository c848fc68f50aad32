//! Puts records in time order.
//!
//! Perf empties one CPU's ring after another, and marks the end of each such round. A record that is no
//! newer than all of the round before last can have nothing older still to come.

/// Old files have no rounds. Past this much, the older half of what waits is taken to be complete.
const MAX_WAITING_WORDS: usize = 64 << 20;

#[derive(Clone, Copy)]
struct Entry {
    time_ns: u64,
    start: u32,
    end: u32,
}

#[derive(Default)]
pub struct Queue {
    words: Vec<u64>,
    entries: Vec<Entry>,
    last_ns: u64,
    /// The time of the newest record when the last round ended.
    settled_ns: u64,
}

impl Queue {
    /// A record without a time stays after the one before it.
    #[inline]
    pub fn push(&mut self, record: &[u64], time_ns: Option<u64>, handle: impl FnMut(&[u64])) {
        self.last_ns = time_ns.unwrap_or(self.last_ns);
        let start = self.words.len() as u32;
        self.words.extend_from_slice(record);
        self.entries.push(Entry { time_ns: self.last_ns, start, end: self.words.len() as u32 });
        if self.words.len() + 2 * self.entries.len() > MAX_WAITING_WORDS {
            self.release(|entries| entries.len().div_ceil(2), handle);
        }
    }

    pub fn end_round(&mut self, handle: impl FnMut(&[u64])) {
        let settled_ns = self.settled_ns;
        self.release(|entries| entries.partition_point(|entry| entry.time_ns <= settled_ns), handle);
        self.settled_ns = self.entries.iter().map(|entry| entry.time_ns).fold(settled_ns, u64::max);
    }

    pub fn finish(mut self, handle: impl FnMut(&[u64])) {
        self.release(<[Entry]>::len, handle);
    }

    /// Hands over as many of the oldest records as `count` says, and closes the gaps.
    fn release(&mut self, count: impl FnOnce(&[Entry]) -> usize, mut handle: impl FnMut(&[u64])) {
        self.entries.sort_by_key(|entry| entry.time_ns);
        let count = count(&self.entries);
        self.entries
            .drain(..count)
            .for_each(|entry| handle(&self.words[entry.start as usize..entry.end as usize]));
        self.entries.sort_by_key(|entry| entry.start);
        let mut end = 0;
        for entry in &mut self.entries {
            if entry.start != end {
                self.words.copy_within(entry.start as usize..entry.end as usize, end as usize);
            }
            (entry.start, entry.end) = (end, end + (entry.end - entry.start));
            end = entry.end;
        }
        self.words.truncate(end as usize);
    }
}
