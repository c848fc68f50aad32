//! Converts a whole file. The converter has one core, so those that load the file do what they can for it.
//!
//! Most of a trace is samples, each followed by a stack that the processor logged a moment before. Such a
//! pair becomes one note, and the converter never looks at its bytes.

use std::io;

use tracesift_trace::{Builder, Trace};

use super::samples::TIMER;
use super::slots::{SLOTS, Slot, slot_of};
use super::walks::Halves;
use super::{Converter, Events, Moment};
use crate::decode::{Addresses, ClrEvent, Decoded, Frequent, ImageId, decode_frequent, decode_rare, hook};
use crate::{Digest, Kept, Reader, Record};

/// Reads a whole file. Only the frames of JIT-compiled code have names yet.
pub fn read_trace(reader: &Reader, events: Events) -> io::Result<Trace> {
    let mut builder = Builder::default();
    let mut converter = Converter::new(reader.header(), events);
    // For each processor, the stack in each slot.
    let mut latest: Vec<Vec<Halves>> = Vec::new();
    let pass = reader.for_each_kept(
        Notes(events),
        #[inline(always)]
        |record, note| match *note {
            Note::Sample { address, tid, stack } => {
                let Converter { clock, context, samples, .. } = &mut converter;
                let at =
                    Moment { time_ns: clock.ns(record.time), task: context.tasks.task(tid), cpu: record.cpu };
                samples.push(at, address, TIMER);
                if let Some(slot) = stack {
                    context.walks.add(at, latest[usize::from(at.cpu)][usize::from(slot)]);
                }
            }
            Note::Stack(slot) => {
                let Some(Frequent::Walk(walk)) = decode_frequent(record) else { return };
                let slots = crate::slot(&mut latest, record.cpu.into());
                *crate::slot(slots, slot.into()) = converter.push_walk(&walk, record.cpu);
            }
            Note::Unread => converter.push(record, &mut builder),
        },
    )?;
    converter.now_ns = converter.clock.ns(pass.last_tick);
    builder.trace.info.source_records = Some(pass.records);
    Ok(converter.into_trace(reader.header(), pass.damage, builder))
}

#[derive(Clone, Copy, Debug)]
enum Note {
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
struct Notes(Events);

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
                Some(Frequent::Walk(walk)) => {
                    let Some(frames) = walk.listed() else {
                        kept.push(&record, Note::Unread);
                        continue;
                    };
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

/// Whether a record is more to the converter than an event to list.
#[inline(never)]
fn is_needed_without_events(record: Record<'_>) -> bool {
    match decode_rare(&record) {
        Decoded::Provider(descriptor) => matches!(ClrEvent::of(&descriptor), Some(ClrEvent::Method(_))),
        Decoded::Other(_) => record.hook() == Some(hook::CPU_CONFIG),
        Decoded::Schema(_) | Decoded::ImageId { id: ImageId::Other, .. } => false,
        _ => true,
    }
}
