//! The frames that addresses of processes were last found to be.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use tracesift_trace::{FrameId, ProcessId};

use super::regions::Window;

#[derive(Debug)]
struct Place {
    process: ProcessId,
    address: u64,
    frame: FrameId,
    window: Window,
}

#[derive(Debug, Default)]
pub(super) struct Places {
    rows: Vec<Place>,
    index: HashTable<u32>,
    /// The addresses of a stack were often first seen together, so the row after the last is tried first.
    next: usize,
}

impl Places {
    /// Calls `find` unless the answer for that time is known.
    #[inline]
    pub fn frame(
        &mut self,
        process: ProcessId,
        address: u64,
        time_ns: u64,
        find: impl FnOnce() -> (FrameId, Window),
    ) -> (FrameId, Window) {
        let Self { rows, index, next } = self;
        let is_wanted = |row: &Place| (row.process, row.address) == (process, address);
        let at = if rows.get(*next).is_some_and(is_wanted) {
            *next
        } else {
            let hash =
                |&at: &u32| FxBuildHasher.hash_one((rows[at as usize].process, rows[at as usize].address));
            let entry = index.entry(
                FxBuildHasher.hash_one((process, address)),
                |&at| is_wanted(&rows[at as usize]),
                hash,
            );
            *entry.or_insert(rows.len() as u32).get() as usize
        };
        *next = at + 1;
        match rows.get_mut(at) {
            Some(row) if row.window.holds(time_ns) => (row.frame, row.window),
            stale => {
                let (frame, window) = find();
                let place = Place { process, address, frame, window };
                match stale {
                    Some(row) => *row = place,
                    None => rows.push(place),
                }
                (frame, window)
            }
        }
    }
}
