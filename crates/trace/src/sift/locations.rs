//! The chunks of names and lines. They go by address, since neighbours share their functions and files.

use std::io;

use rustc_hash::FxHashMap;

use super::columns::{Column, FULL_ROWS, Newest, Payload, Table, id};
use super::{Chunk, ChunkKind};
use crate::varint::{unzigzag, zigzag};
use crate::{FrameId, FunctionId, Location, StringId, Trace};

pub(super) const LOCATIONS: ChunkKind = *b"LOCN";

/// The code of a function or file that is the expected one.
const EXPECTED: u64 = 0;

/// What the rows of a chunk have shown so far.
#[derive(Default)]
struct Seen {
    functions: Newest,
    files: Newest,
    last_place: FxHashMap<FunctionId, (StringId, u32)>,
}

impl Seen {
    fn place_in(&mut self, function: FunctionId) -> (&mut (StringId, u32), &mut Newest) {
        (self.last_place.entry(function).or_insert((StringId::EMPTY, 0)), &mut self.files)
    }
}

fn sort_by_address(frames: &mut [FrameId], trace: &Trace) {
    frames.sort_by_cached_key(|&frame| (trace.frames[frame].module, trace.frames[frame].address));
}

pub(super) fn encode(named: &[FrameId], trace: &Trace, out: &mut Vec<Chunk>) -> io::Result<()> {
    let mut named = named.to_vec();
    named.sort_unstable();
    named.dedup();
    for rows in named.chunks_mut(FULL_ROWS) {
        let [mut frames, mut counts, mut functions, mut files, mut lines]: [Column; 5] = Default::default();
        let mut last_id = 0;
        rows.iter().for_each(|frame| frames.put((frame.0 - std::mem::replace(&mut last_id, frame.0)).into()));
        sort_by_address(rows, trace);
        let (mut seen, mut before): (Seen, &[Location]) = Default::default();
        for chain in rows.iter().map(|&frame| trace.symbols.of(frame)) {
            counts.put(chain.len() as u64);
            for (depth, &Location { function, file, line }) in chain.iter().enumerate() {
                let is_same = before.get(depth).is_some_and(|before| before.function == function);
                functions.put(if is_same { EXPECTED } else { seen.functions.code(function.0.into()) + 1 });
                let (last, newest) = seen.place_in(function);
                files.put(if file == last.0 { EXPECTED } else { newest.code(file.0.into()) + 1 });
                lines.put(zigzag(i64::from(line) - i64::from(last.1)));
                *last = (file, line);
            }
            before = chain;
        }
        out.push(Table::of(rows.len(), [frames, counts, functions, files, lines]).chunk(LOCATIONS)?);
    }
    Ok(())
}

pub(super) fn decode(payload: Payload, trace: &mut Trace) -> Option<()> {
    let Table { rows, columns: [mut frames, mut counts, mut functions, mut files, mut lines], .. } =
        payload.table()?;
    let mut last_id = 0u64;
    let next_frame = |_| {
        last_id = last_id.checked_add(frames.take()?)?;
        id(last_id, trace.frames.len())
    };
    let mut named: Vec<FrameId> = (0..rows).map(next_frame).collect::<Option<_>>()?;
    sort_by_address(&mut named, trace);
    let (mut seen, mut before, mut chain): (Seen, Vec<Location>, Vec<Location>) = Default::default();
    for frame in named {
        for _ in 0..counts.take()? {
            let function = match functions.take()? {
                EXPECTED => before.get(chain.len())?.function,
                code => id(seen.functions.id(code - 1), trace.symbols.functions.len())?,
            };
            let (last, newest) = seen.place_in(function);
            let file = match files.take()? {
                EXPECTED => last.0,
                code => id(newest.id(code - 1), trace.strings.len())?,
            };
            let line = i64::from(last.1).checked_add(unzigzag(lines.take()?))?.try_into().ok()?;
            *last = (file, line);
            chain.push(Location { function, file, line });
        }
        trace.symbols.set(frame, chain.iter().copied());
        std::mem::swap(&mut before, &mut chain);
        chain.clear();
    }
    Some(())
}
