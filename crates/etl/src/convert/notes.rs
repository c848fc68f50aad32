//! What the cores that load a file work out for the converter, which has only one.
//!
//! Most of a trace is samples, each followed by a stack that the processor logged a moment before. Such a
//! pair becomes one note, and the converter never looks at its bytes.

use super::slots::{SLOTS, Slot, slot_of};
use super::{Events, is_needed_without_events};
use crate::decode::{Addresses, Frequent, decode_frequent};
use crate::{Digest, Kept, Record};

#[derive(Clone, Copy, Debug)]
pub(super) enum Note {
    /// One of the timer.
    Sample {
        address: u64,
        tid: u32,
        /// Its stack record, which is left out, has the frames of the last [`Note::Stack`] with this slot.
        stack: Option<Slot>,
    },
    Stack(Slot),
    Unread,
}

#[derive(Clone, Copy)]
pub(super) struct Notes(pub Events);

impl Digest for Notes {
    type Note = Note;

    #[inline(always)]
    fn digest<'a>(self, records: impl Iterator<Item = Record<'a>>, mut kept: Kept<'a, Note>) {
        let mut latest: [Option<Addresses<'a>>; SLOTS] = [None; SLOTS];
        for record in records {
            match decode_frequent(&record) {
                Some(Frequent::Sample { address, tid }) => {
                    kept.push(&record, Note::Sample { address, tid, stack: None });
                }
                Some(Frequent::Walk(walk)) if let Some(frames) = walk.listed() => {
                    let slot = slot_of((frames.0.rest.len() as u64) << 32 ^ { frames }.next().unwrap_or(0));
                    if let Some((time, Note::Sample { tid, stack: stack @ None, .. })) = kept.last_mut()
                        && (time, *tid) == (walk.event_time, walk.tid)
                        && latest[usize::from(slot)] == Some(frames)
                    {
                        *stack = Some(slot);
                    } else {
                        latest[usize::from(slot)] = Some(frames);
                        kept.push(&record, Note::Stack(slot));
                    }
                }
                Some(Frequent::Interrupt) if self.0 == Events::None => {}
                None if self.0 == Events::None && !is_needed_without_events(record) => {}
                _ => kept.push(&record, Note::Unread),
            }
        }
    }
}
