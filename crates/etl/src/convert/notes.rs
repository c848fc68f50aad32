//! What the cores that load a file work out for the converter, which has only one.
//!
//! Most of a trace is samples, each followed by a stack that the processor logged a moment before. Such a
//! pair becomes one note, and the converter never looks at its bytes.

use super::Events;
use super::slots::{SLOTS, Slot, slot_of};
use crate::decode::{
    Addresses, ClrEvent, Decoded, Frequent, ImageId, Walk, decode_frequent, decode_rare, hook,
};
use crate::{Digest, Kept, Record};

#[derive(Clone, Copy, Debug)]
pub(super) enum Note {
    /// One of the timer.
    Sample {
        address: u64,
        tid: u32,
    },
    /// A sample whose own stack record is left out: it has the frames of the last `Stack` with this slot.
    Walked {
        tid: u32,
        stack: Slot,
    },
    /// The first of some equal samples of the idle thread. The others are left out.
    Idle {
        count: u32,
        last_tick: u64,
        stack: Option<Slot>,
    },
    Stack(Slot),
    Unread,
}

#[derive(Clone, Copy)]
pub(super) struct Notes {
    pub events: Events,
    pub file_names: bool,
    pub sums_idle: bool,
}

/// What is known of the buffer so far.
struct Latest<'a> {
    /// Each stack, and where the [`Note::Idle`] that has it is kept.
    stacks: [Option<(Addresses<'a>, Option<usize>)>; SLOTS],
    /// The same for the addresses of idle samples that have no stack.
    addresses: [(u64, Option<usize>); SLOTS],
}

impl Digest for Notes {
    type Note = Note;

    #[inline(always)]
    fn digest<'a>(self, records: impl Iterator<Item = Record<'a>>, mut kept: Kept<'a, Note>) {
        let mut latest = Latest { stacks: [None; SLOTS], addresses: [(0, None); SLOTS] };
        for record in records {
            match decode_frequent(&record) {
                Some(Frequent::Sample { address, tid }) => {
                    if self.sums_idle {
                        sum_stackless(&mut latest, &mut kept);
                    }
                    kept.push(&record, Note::Sample { address, tid });
                }
                Some(Frequent::Walk(walk)) => self.walk(&record, &walk, &mut latest, &mut kept),
                Some(Frequent::Interrupt) if self.events == Events::None => {}
                None if self.events == Events::None && !self.is_more_than_an_event(record) => {}
                _ => kept.push(&record, Note::Unread),
            }
        }
    }
}

impl Notes {
    #[inline(always)]
    fn walk<'a>(
        self,
        record: &Record<'a>,
        walk: &Walk<'a>,
        latest: &mut Latest<'a>,
        kept: &mut Kept<'a, Note>,
    ) {
        let Some((frames, innermost)) = walk.listed().and_then(|all| Some((all, { all }.next()?))) else {
            return kept.push(record, Note::Unread);
        };
        let slot = slot_of((frames.0.rest.len() as u64) << 32 ^ innermost);
        let known = &mut latest.stacks[usize::from(slot)];
        if let Some((time, note)) = kept.last_mut()
            && let Note::Sample { address, tid } = *note
            && (time, tid, address) == (walk.event_time, walk.tid, innermost)
            && let Some((known, sum)) = known
            && *known == frames
        {
            if self.sums_idle && tid == 0 {
                add_last(kept, sum, time, Some(slot));
            } else {
                *note = Note::Walked { tid, stack: slot };
            }
        } else {
            *known = Some((frames, None));
            kept.push(record, Note::Stack(slot));
        }
    }

    /// Whether the converter does more with a record than to list it.
    #[inline(never)]
    fn is_more_than_an_event(self, record: Record<'_>) -> bool {
        match decode_rare(&record) {
            Decoded::Provider(descriptor) => matches!(ClrEvent::of(&descriptor), Some(ClrEvent::Method(_))),
            Decoded::Other(_) => record.hook() == Some(hook::CPU_CONFIG),
            Decoded::FileName(_) => self.file_names,
            Decoded::Schema(_) | Decoded::ImageId { id: ImageId::Other, .. } => false,
            _ => true,
        }
    }
}

/// Called at each sample. The idle thread never leaves the kernel, so its stacks are logged at once: if the
/// last record is still a sample of it, that one has none.
#[inline(always)]
fn sum_stackless(latest: &mut Latest<'_>, kept: &mut Kept<'_, Note>) {
    if let Some((time, &mut Note::Sample { address, tid: 0 })) = kept.last_mut() {
        let known = &mut latest.addresses[usize::from(slot_of(address))];
        if known.0 != address {
            *known = (address, None);
        }
        add_last(kept, &mut known.1, time, None);
    }
}

/// Adds the last kept sample to the note at `sum`, or makes it that note.
#[inline(always)]
fn add_last(kept: &mut Kept<'_, Note>, sum: &mut Option<usize>, time: u64, stack: Option<Slot>) {
    let last = kept.count() - 1;
    // A damaged time would put a sample outside the span of its sum, or stretch that past all others.
    if let Some(Note::Idle { count, last_tick, .. }) = sum.and_then(|sum| kept.note_mut(sum))
        && time.checked_sub(*last_tick).is_some_and(|gap| gap <= u32::MAX.into())
    {
        (*count, *last_tick) = (*count + 1, time);
        kept.pop();
    } else if let Some(note) = kept.note_mut(last) {
        (*note, *sum) = (Note::Idle { count: 1, last_tick: time, stack }, Some(last));
    }
}
