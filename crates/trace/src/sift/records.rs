//! The chunks of samples, waits, events, file operations and losses.

use std::io;

use super::columns::{Newest, Payload, decode, encode, encode_with, id};
use super::{Chunk, ChunkKind};
use crate::varint;
use crate::{Event, FileIo, FileOperation, Loss, Sample, Trace, Wait, Waker};

const SAMPLES: ChunkKind = *b"SMPL";
const WAITS: ChunkKind = *b"WAIT";
const EVENTS: ChunkKind = *b"EVNT";
const FILE_IO: ChunkKind = *b"FILE";
const LOSSES: ChunkKind = *b"LOSS";

/// All records of a trace but its attachments. The chunks depend on the definitions only, not on each
/// other, so a circular recording may drop any of them.
pub fn encode_records(trace: &Trace) -> io::Result<Vec<Chunk>> {
    let mut out = Vec::new();
    encode(LOSSES, &trace.losses, &mut out, |loss, _| [loss.start_ns, loss.end_ns, loss.count])?;
    encode_with(SAMPLES, &trace.samples, &mut out, Newest::default, |newest, sample, _| {
        let &Sample { time_ns, thread, stack, weight, metric, cpu } = sample;
        [time_ns, thread.0.into(), cpu.into(), newest.code(stack.0.into()), metric.0.into(), weight.into()]
    })?;
    encode(WAITS, &trace.waits, &mut out, |wait, _| {
        let waker = match wait.waker {
            Waker::Unknown => 0,
            Waker::Interrupt => 1,
            Waker::Thread(thread) => u64::from(thread.0) << 2 | 2,
            Waker::Foreign { tid } => u64::from(tid) << 2 | 3,
        };
        [wait.start_ns, wait.blocked_ns, wait.runnable_ns, wait.thread.0.into(), wait.stack.0.into(), waker]
    })?;
    encode(EVENTS, &trace.events.rows, &mut out, |event, trailing| {
        varint::put_bytes(trailing, trace.events.packed(event));
        [event.time_ns, event.thread.0.into(), event.cpu.into(), event.stack.0.into(), event.kind.0.into()]
    })?;
    encode(FILE_IO, &trace.file_io, &mut out, |io, _| {
        [io.time_ns, io.duration_ns, io.bytes, io.thread.0.into(), io.path.0.into(), io.operation as u64]
    })?;
    Ok(out)
}

/// Adds a payload's rows to a trace. `None` means that the payload breaks the format.
pub(super) type Decoder = fn(Payload, &mut Trace) -> Option<()>;

pub(super) fn decoder(kind: ChunkKind) -> Option<Decoder> {
    Some(match kind {
        SAMPLES => decode_samples,
        WAITS => decode_waits,
        EVENTS => decode_events,
        FILE_IO => decode_file_io,
        LOSSES => decode_losses,
        _ => return None,
    })
}

fn decode_samples(payload: Payload, trace: &mut Trace) -> Option<()> {
    let mut newest = Newest::default();
    decode(payload, |[time_ns, thread, cpu, stack, metric, weight], _| {
        trace.samples.push(Sample {
            time_ns,
            thread: id(thread, trace.threads.len())?,
            stack: id(newest.id(stack), trace.stacks.nodes.len())?,
            weight: weight.try_into().ok()?,
            metric: id(metric, trace.metrics.len())?,
            cpu: cpu.try_into().ok()?,
        });
        Some(())
    })
}

fn decode_waits(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[start_ns, blocked_ns, runnable_ns, thread, stack, waker], _| {
        let waker = match waker & 3 {
            0 => Waker::Unknown,
            1 => Waker::Interrupt,
            2 => Waker::Thread(id(waker >> 2, trace.threads.len())?),
            _ => Waker::Foreign { tid: (waker >> 2).try_into().ok()? },
        };
        let (thread, stack) = (id(thread, trace.threads.len())?, id(stack, trace.stacks.nodes.len())?);
        trace.waits.push(Wait { start_ns, blocked_ns, runnable_ns, thread, stack, waker });
        Some(())
    })
}

fn decode_events(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[time_ns, thread, cpu, stack, kind], trailing| {
        let (thread, stack) = (id(thread, trace.threads.len())?, id(stack, trace.stacks.nodes.len())?);
        let event =
            Event::new(time_ns, thread, cpu.try_into().ok()?, id(kind, trace.event_types.len())?, stack);
        let values = trailing.bytes()?;
        trace.events.push_with(event, |out| out.extend_from_slice(values));
        Some(())
    })
}

fn decode_file_io(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[time_ns, duration_ns, bytes, thread, path, operation], _| {
        let (thread, path) = (id(thread, trace.threads.len())?, id(path, trace.strings.len())?);
        let operation = *FileOperation::ALL.get(usize::try_from(operation).ok()?)?;
        trace.file_io.push(FileIo { time_ns, duration_ns, bytes, thread, path, operation });
        Some(())
    })
}

fn decode_losses(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[start_ns, end_ns, count], _| {
        trace.losses.push(Loss { start_ns, end_ns, count });
        Some(())
    })
}
