//! The selected weight of each slot.
//!
//! A long trace is cut into eras, whose sums are kept while only the time range changes. A new range
//! then costs just the samples between its ends and the nearest ends of eras.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::weigh::{during, overlap};
use crate::{Engine, Selection, Weight};

const BATCH: usize = 512;
const ERAS: usize = 8;
/// With fewer samples for each slot, the kept sums would take more room than they save time.
const SAMPLES_A_SLOT: usize = 2 * ERAS;
const FEWEST_SAMPLES: usize = 1 << 16;
/// Each has sums of its own.
const THREADS: usize = 2;

/// For one choice of threads and weight.
#[derive(Default)]
pub(crate) struct EraSums([OnceLock<Vec<u64>>; ERAS]);

impl Engine {
    pub(crate) fn weigh_slots(&self, selection: &Selection) -> Vec<u64> {
        let (samples, slots) = (&self.trace().samples, self.slots().stacks.len());
        if !matches!(selection.weight, Weight::Metric(_))
            || samples.len() < FEWEST_SAMPLES.max(slots * SAMPLES_A_SLOT)
        {
            return self.sums_during(selection, selection.time_ns.clone());
        }
        let eras =
            self.era_sums.get(&Selection { time_ns: 0..u64::MAX, ..selection.clone() }, EraSums::default);
        let next = AtomicUsize::new(0);
        let work = |_| {
            let mut sums = vec![0; slots];
            while let era @ ..ERAS = next.fetch_add(1, Ordering::Relaxed) {
                let start_ns = |era: usize| {
                    samples.get(samples.len() * era / ERAS).map_or(u64::MAX, |sample| sample.time_ns)
                };
                self.add_era(&mut sums, selection, start_ns(era)..start_ns(era + 1), &eras.0[era]);
            }
            sums
        };
        let mut sums = tracesift_parallel::map(THREADS, &[(); THREADS], work);
        let mut total = sums.pop().unwrap_or_default();
        sums.iter().for_each(|sums| add_all(&mut total, sums));
        total
    }

    fn add_era(
        &self,
        sums: &mut [u64],
        selection: &Selection,
        era_ns: Range<u64>,
        kept: &OnceLock<Vec<u64>>,
    ) {
        let count = |range: &Range<u64>| during(&self.trace().samples, range, |sample| sample.time_ns).len();
        let inside = overlap(&era_ns, &selection.time_ns);
        if count(&inside) * 2 <= count(&era_ns) {
            return self.apply(sums, selection, inside, u64::saturating_add);
        }
        add_all(sums, kept.get_or_init(|| self.sums_during(selection, era_ns.clone())));
        for outside in [era_ns.start..inside.start, inside.end..era_ns.end] {
            self.apply(sums, selection, outside, u64::saturating_sub);
        }
    }

    fn sums_during(&self, selection: &Selection, time_ns: Range<u64>) -> Vec<u64> {
        let mut sums = vec![0; self.slots().stacks.len()];
        self.apply(&mut sums, selection, time_ns, u64::saturating_add);
        sums
    }

    fn apply(
        &self,
        sums: &mut [u64],
        selection: &Selection,
        time_ns: Range<u64>,
        change: impl Fn(u64, u64) -> u64,
    ) {
        let slots = self.slots();
        // Nearly every change misses the cache. In a loop of their own, many wait at once.
        let mut flush = |batch: &[(usize, u64)]| {
            batch.iter().for_each(|&(slot, weight)| sums[slot] = change(sums[slot], weight))
        };
        let (mut batch, mut filled) = ([(0, 0); BATCH], 0);
        self.for_each_record(&Selection { time_ns, ..selection.clone() }, |_, _, stack, weight| {
            batch[filled] = (slots.of_stack(stack), weight);
            filled += 1;
            if filled == BATCH {
                flush(&batch[..std::mem::take(&mut filled)]);
            }
        });
        flush(&batch[..filled]);
    }
}

fn add_all(sums: &mut [u64], others: &[u64]) {
    sums.iter_mut().zip(others).for_each(|(sum, &other)| *sum = sum.saturating_add(other));
}
