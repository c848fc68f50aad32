//! Converts a whole file. The converter has one core, so those that load the file do what they can for it.
//!
//! Most of a trace is samples, each followed by a stack that the processor logged a moment before. Such a
//! pair becomes one note, and the converter never looks at its bytes.

use std::io;

use tracesift_trace::{Builder, Trace};

use super::samples::TIMER;
use super::slots::{SLOTS, Slot, slot_of};
use super::walks::Halves;
use super::{Context, Converter, Events, Moment};
use crate::decode::{Addresses, ClrEvent, Decoded, Frequent, ImageId, decode_frequent, decode_rare, hook};
use crate::{Digest, Kept, Reader, Record};

/// Reads a whole file. Only the frames of JIT-compiled code have names yet.
pub fn read_trace(reader: &Reader, events: Events) -> io::Result<Trace> {
    read(reader, Notes { events, file_names: true })
}

/// As [`read_trace`] with no events, and quicker still: file operations may lack their paths.
pub fn read_profile(reader: &Reader) -> io::Result<Trace> {
    read(reader, Notes { events: Events::None, file_names: false })
}

fn read(reader: &Reader, notes: Notes) -> io::Result<Trace> {
    let mut builder = Builder::default();
    let mut converter = Converter::new(reader.header(), notes.events);
    // For each processor, the stack in each slot.
    let mut latest: Vec<Vec<Halves>> = Vec::new();
    let pass = reader.for_each_kept(
        notes,
        #[inline(always)]
        |record, note| {
            let Converter { clock, context: Context { tasks, walks, .. }, samples, .. } = &mut converter;
            let mut at =
                |tid| Moment { time_ns: clock.ns(record.time), task: tasks.task(tid), cpu: record.cpu };
            match *note {
                Note::Sample { address, tid } => samples.push(at(tid), address, TIMER),
                Note::Walked { tid, stack } => {
                    let at = at(tid);
                    let logged = latest[usize::from(at.cpu)][usize::from(stack)];
                    samples.push_walked(at, walks.complete(at, logged));
                }
                Note::Stack(slot) => {
                    let Some(Frequent::Walk(walk)) = decode_frequent(record) else { return };
                    let slots = crate::slot(&mut latest, record.cpu.into());
                    *crate::slot(slots, slot.into()) = converter.push_walk(&walk, record.cpu);
                }
                Note::Unread => converter.push(record, &mut builder),
            }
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
    },
    /// A sample whose own stack record is left out: it has the frames of the last `Stack` with this slot.
    Walked {
        tid: u32,
        stack: Slot,
    },
    Stack(Slot),
    Unread,
}

#[derive(Clone, Copy)]
struct Notes {
    events: Events,
    file_names: bool,
}

impl Digest for Notes {
    type Note = Note;

    #[inline(always)]
    fn digest<'a>(self, records: impl Iterator<Item = Record<'a>>, mut kept: Kept<'a, Note>) {
        let mut latest: [Option<Addresses<'a>>; SLOTS] = [None; SLOTS];
        for record in records {
            match decode_frequent(&record) {
                Some(Frequent::Sample { address, tid }) => kept.push(&record, Note::Sample { address, tid }),
                Some(Frequent::Walk(walk)) => {
                    let Some((frames, innermost)) =
                        walk.listed().and_then(|all| Some((all, { all }.next()?)))
                    else {
                        kept.push(&record, Note::Unread);
                        continue;
                    };
                    let slot = slot_of((frames.0.rest.len() as u64) << 32 ^ innermost);
                    if let Some((time, note)) = kept.last_mut()
                        && let Note::Sample { address, tid } = *note
                        && (time, tid, address) == (walk.event_time, walk.tid, innermost)
                        && latest[usize::from(slot)] == Some(frames)
                    {
                        *note = Note::Walked { tid, stack: slot };
                    } else {
                        latest[usize::from(slot)] = Some(frames);
                        kept.push(&record, Note::Stack(slot));
                    }
                }
                Some(Frequent::Interrupt) if self.events == Events::None => {}
                None if self.events == Events::None && !self.is_more_than_an_event(record) => {}
                _ => kept.push(&record, Note::Unread),
            }
        }
    }
}

impl Notes {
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
