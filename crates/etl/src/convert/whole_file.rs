//! Converts a whole file, from the notes that the loading cores make.

use std::io;

use tracesift_trace::{Builder, EventPatterns, Trace};

use super::notes::{Note, Notes};
use super::samples::TIMER;
use super::walks::Halves;
use super::{Context, Converter, Events, Moment};
use crate::decode::{Frequent, decode_frequent};
use crate::{Damage, Reader};

/// Reads a whole file. Only the frames of JIT-compiled code have names yet.
pub fn read_trace(reader: &Reader, events: Events) -> io::Result<Trace> {
    let notes = Notes { events, file_names: true, sums_idle: false };
    let (converter, builder, damage) = take_in(reader, notes, EventPatterns::default())?;
    Ok(converter.into_trace(reader.header(), damage, builder))
}

/// As [`read_trace`] but quicker, for a caller that only sums samples over the whole trace.
///
/// It has only the `events` that are asked for, and file operations may lack their paths. Equal samples of
/// the idle thread may be one, which has the time of the first and weighs their number.
pub fn read_totals(reader: &Reader, events: Option<&EventPatterns>) -> io::Result<Trace> {
    let take_in = |sums_idle| {
        let notes =
            Notes { events: events.map_or(Events::None, |_| Events::All), file_names: false, sums_idle };
        take_in(reader, notes, events.cloned().unwrap_or_default())
    };
    let (mut converter, mut builder, mut damage) = take_in(true)?;
    // A sum is wrong if, say, a driver came or went under it.
    if !converter.samples.sums_hold(&mut converter.context, &mut builder) {
        drop((converter, builder));
        (converter, builder, damage) = take_in(false)?;
    }
    Ok(converter.into_trace(reader.header(), damage, builder))
}

/// Gives every record to a new converter, which has yet to resolve them.
fn take_in(
    reader: &Reader,
    notes: Notes,
    patterns: EventPatterns,
) -> io::Result<(Converter, Builder, Damage)> {
    let mut builder = Builder::default();
    let mut converter = Converter::new(reader.header(), notes.events);
    converter.events.patterns = patterns;
    // For each processor, the stack in each slot.
    let mut latest: Vec<Vec<Halves>> = Vec::new();
    let pass = reader.for_each_kept(
        notes,
        #[inline(always)]
        |record, note| {
            let Converter { clock, context: Context { tasks, walks, .. }, samples, .. } = &mut converter;
            let mut at =
                |tid| Moment { time_ns: clock.ns(record.time), task: tasks.task(tid), cpu: record.cpu };
            let mut stack_in =
                |slot, at: Moment| walks.complete(at, latest[usize::from(at.cpu)][usize::from(slot)]);
            match *note {
                Note::Sample { address, tid } => samples.push(at(tid), address, TIMER),
                Note::Walked { tid, stack } => {
                    let at = at(tid);
                    samples.push_walked(at, stack_in(stack, at));
                }
                Note::Idle { count, last_tick, stack } => {
                    let Some(Frequent::Sample { address, tid }) = decode_frequent(record) else { return };
                    let at = at(tid);
                    match stack {
                        Some(slot) => samples.push_walked(at, stack_in(slot, at)),
                        None => samples.push(at, address, TIMER),
                    }
                    samples.sum_last(count, clock.ns(last_tick));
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
    Ok((converter, builder, pass.damage))
}
