//! The two chunks that version 1 coded in another way.

use super::ChunkKind;
use super::columns::{Payload, decode, id};
use super::locations::LOCATIONS;
use super::records::Decoder;
use super::stacks::STACKS;
use crate::varint::Cursor;
use crate::{Location, StackNode, Trace};

pub(super) fn decoder(kind: ChunkKind) -> Option<Decoder> {
    match kind {
        STACKS => Some(decode_stacks),
        LOCATIONS => Some(decode_locations),
        _ => None,
    }
}

fn decode_stacks(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[frame, distance], _| {
        let known = trace.stacks.nodes.len();
        let parent = id((known as u64).checked_sub(distance)?, known)?;
        trace.stacks.nodes.push(StackNode { parent, frame: id(frame, trace.frames.len())? });
        Some(())
    })
}

fn decode_locations(payload: Payload, trace: &mut Trace) -> Option<()> {
    let (functions, strings) = (trace.symbols.functions.len(), trace.strings.len());
    let location = |input: &mut Cursor| {
        let (function, file) = (id(input.number()?, functions)?, id(input.number()?, strings)?);
        Some(Location { function, file, line: input.number()?.try_into().ok()? })
    };
    let mut chain = Vec::new();
    decode(payload, |[frame, count], trailing| {
        for _ in 0..count {
            chain.push(location(trailing)?);
        }
        trace.symbols.set(id(frame, trace.frames.len())?, chain.drain(..));
        Some(())
    })
}
