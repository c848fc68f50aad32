//! The buffers through which the kernel hands over records.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::event::{Attributes, Event, Subject};
use super::settings;
use crate::Error;
use crate::records;

/// A ring of one CPU. An event of the recorder's own holds it, so it outlives every target.
pub struct Ring {
    pub cpu: u16,
    pub owner: Event,
    map: MmapRaw,
    words: usize,
    /// A copy of the record that wraps around the end.
    wrapped: Vec<u64>,
    most_held_words: usize,
}

impl Ring {
    /// `bytes` is a power of two. The owner becomes readable each time `wake_bytes` more are written.
    fn new(cpu: u16, bytes: usize, wake_bytes: usize) -> io::Result<Self> {
        let mut attributes = Attributes::dummy();
        attributes.set_watermark(1);
        attributes.wakeup_watermark = wake_bytes as u32;
        let owner = Event::open(&attributes, Subject::own(), cpu, None)?;
        let bytes = bytes.max(settings::page_bytes());
        let map =
            MmapOptions::new().len(settings::page_bytes() + bytes).map_raw(owner.as_fd().as_raw_fd())?;
        Ok(Self { cpu, owner, map, words: bytes / 8, wrapped: Vec::new(), most_held_words: 0 })
    }

    /// The byte counts up to which the kernel has written, and up to which it may overwrite.
    fn head_and_tail(&self) -> (&AtomicU64, &AtomicU64) {
        let page = self.map.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the map starts with this page. Both fields are aligned, and only ever used atomically.
        unsafe {
            (AtomicU64::from_ptr(&raw mut (*page).data_head), AtomicU64::from_ptr(&raw mut (*page).data_tail))
        }
    }

    pub fn bytes(&self) -> usize {
        self.words * 8
    }

    /// The records that are not released yet, in order, as runs of whole records.
    pub fn unread(&mut self) -> [&[u64]; 3] {
        let (head, tail) = self.head_and_tail();
        let (head, tail) = (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed));
        let (start, length) = ((tail / 8) as usize % self.words, ((head - tail) / 8) as usize);
        let before_end = length.min(self.words - start);
        // SAFETY: both ranges lie in the data pages, between tail and head. The kernel leaves those alone
        // until `release`, which cannot be called while they are borrowed.
        let (first, second) = unsafe {
            let data = self.map.as_ptr().add(self.map.len() - self.bytes()).cast::<u64>();
            let run = std::slice::from_raw_parts;
            (run(data.add(start), before_end), run(data, length - before_end))
        };
        split_at_wrap(first, second, &mut self.wrapped)
    }

    pub fn release(&mut self, words: usize) {
        let (head, tail) = self.head_and_tail();
        let held = head.load(Ordering::Relaxed) - tail.fetch_add(words as u64 * 8, Ordering::Release);
        self.most_held_words = self.most_held_words.max(held as usize / 8);
    }

    /// Whether it ever had too little room for the largest record.
    pub fn was_nearly_full(&self) -> bool {
        (self.words - self.most_held_words) * 8 <= usize::from(u16::MAX) + 64
    }
}

fn split_at_wrap<'a>(first: &'a [u64], second: &'a [u64], wrapped: &'a mut Vec<u64>) -> [&'a [u64]; 3] {
    let mut cut = if second.is_empty() { &[] } else { first };
    while records::take(&mut cut).is_some() {}
    let Some(&header) = cut.first() else { return [first, &[], second] };
    let (end, second) = second.split_at(records::words(header).saturating_sub(cut.len()).min(second.len()));
    wrapped.clear();
    wrapped.extend(cut.iter().chain(end));
    [&first[..first.len() - cut.len()], wrapped, second]
}

/// The rings of all CPUs.
///
/// Samples wait in theirs until there is a batch. Records about processes and mappings get small rings
/// of their own that wake the recorder at once, since a binary must be opened before it is deleted or
/// its process exits. Where too little memory may be locked, both share one ring.
pub struct Rings {
    /// The sample ring of each CPU, then any rings for mappings in the same order.
    pub all: Vec<Ring>,
    cpus: usize,
}

const MAPPING_RING_BYTES: usize = 256 << 10;
const SMALLEST_RING_BYTES: usize = 64 << 10;

impl Rings {
    /// Takes the largest rings up to `wanted_bytes` each that may be locked.
    pub fn new(cpus: &[u16], wanted_bytes: usize) -> Result<Self, Error> {
        let page = settings::page_bytes();
        let each_cpu =
            settings::lockable_bytes(cpus.len()).map_or(usize::MAX, |all| all as usize / cpus.len());
        let halves = std::iter::successors(Some(wanted_bytes), |bytes| Some(bytes / 2));
        let with_mapping_ring =
            |bytes| [(bytes, MAPPING_RING_BYTES), (bytes, SMALLEST_RING_BYTES), (bytes, 0)];
        let sizes = halves.take_while(|&bytes| bytes >= SMALLEST_RING_BYTES).flat_map(with_mapping_ring);
        let fits = |&(samples, mappings): &(usize, usize)| {
            samples + page + mappings + mappings.min(page) <= each_cpu
        };
        for (samples, mappings) in sizes.filter(fits) {
            let sample_rings = cpus.iter().map(|&cpu| Ring::new(cpu, samples, samples / 4));
            let mapping_rings = cpus.iter().filter(|_| mappings > 0).map(|&cpu| Ring::new(cpu, mappings, 1));
            match sample_rings.chain(mapping_rings).collect() {
                Ok(all) => return Ok(Self { all, cpus: cpus.len() }),
                Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {}
                Err(error) => return Err(Error::system("making a sample buffer")(error)),
            }
        }
        Err(Error::NoLockedMemory)
    }

    pub fn for_samples(&self) -> &[Ring] {
        &self.all[..self.cpus]
    }

    pub fn for_mappings(&self) -> &[Ring] {
        &self.all[self.all.len() - self.cpus..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_out_whole_wherever_the_ring_wraps() {
        let record = |words: u64| [(words * 8) << 48].into_iter().chain(1..words).collect::<Vec<_>>();
        let records = [record(3), record(1), record(5)];
        let words = records.concat();
        for wrap in 0..=words.len() {
            let (mut wrapped, mut found) = (Vec::new(), Vec::new());
            for mut run in split_at_wrap(&words[..wrap], &words[wrap..], &mut wrapped) {
                found.extend(std::iter::from_fn(|| records::take(&mut run)));
            }
            assert_eq!(found, records, "wrapped after {wrap} words");
        }
    }
}
