//! The chunks that define what records refer to: small tables as JSON, large ones as columns.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Payload, decode, encode, id};
use super::locations::{self, LOCATIONS};
use super::records::Decoder;
use super::stacks::Callees;
use super::{Chunk, ChunkKind};
use crate::{Editable, Frame, Function, Id, Info, Interned, Process, Replacement, Thread, Trace};

const INFO: ChunkKind = *b"INFO";
const PROCESSES: ChunkKind = *b"PROC";
const THREADS: ChunkKind = *b"THRD";
const MODULES: ChunkKind = *b"MODL";
const METRICS: ChunkKind = *b"METR";
const EVENT_TYPES: ChunkKind = *b"EVTY";
const SOURCES: ChunkKind = *b"SRCE";
const STRINGS: ChunkKind = *b"STRG";
const FRAMES: ChunkKind = *b"FRAM";
const COMPLETIONS: ChunkKind = *b"CMPL";
const REPLACEMENTS: ChunkKind = *b"RPLC";
const FUNCTIONS: ChunkKind = *b"FUNC";

const JSON_ROWS: usize = 1024;

/// How much of an append-only list is in the file.
#[derive(Default)]
struct Mark(usize);

impl Mark {
    fn advance<'a, T>(&mut self, rows: &'a [T]) -> &'a [T] {
        &rows[std::mem::replace(&mut self.0, rows.len())..]
    }
}

#[derive(Default)]
struct EditMark {
    rows: usize,
    edits: Mark,
}

impl EditMark {
    /// The rows that are new or were edited, in the order of their ids.
    fn advance<'a, I: Id, T>(&mut self, table: &'a Editable<I, T>) -> Vec<(usize, &'a T)> {
        let known = std::mem::replace(&mut self.rows, table.len());
        let edited = self.edits.advance(table.edits()).iter().map(|id| id.index());
        let mut ids: Vec<usize> = edited.chain(known..table.len()).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(|id| (id, &table.rows()[id])).collect()
    }
}

/// Which definitions are in the file.
#[derive(Default)]
pub(super) struct Written {
    info: Option<Info>,
    processes: EditMark,
    threads: EditMark,
    modules: EditMark,
    metrics: Mark,
    event_types: Mark,
    sources: Mark,
    strings: Mark,
    frames: Mark,
    stacks: Mark,
    callees: Callees,
    completions: Mark,
    replacements: Mark,
    functions: Mark,
    named: Mark,
}

impl Written {
    /// The rows that every trace starts with are implied.
    pub(super) fn new() -> Self {
        let empty = Trace::default();
        Self {
            modules: EditMark { rows: empty.modules.len(), ..EditMark::default() },
            metrics: Mark(empty.metrics.len()),
            strings: Mark(empty.strings.len()),
            frames: Mark(empty.frames.len()),
            stacks: Mark(empty.stacks.nodes.len()),
            ..Self::default()
        }
    }

    /// Encodes what is not in the file yet, each row after the rows that it names.
    pub(super) fn encode_new(&mut self, trace: &Trace) -> io::Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        let out = &mut chunks;
        if self.info.as_ref() != Some(&trace.info) {
            out.push(Chunk::new(INFO, &serde_json::to_vec(self.info.insert(trace.info.clone()))?)?);
        }
        encode_json(PROCESSES, &self.processes.advance(&trace.processes), out)?;
        encode_json(THREADS, &self.threads.advance(&trace.threads), out)?;
        encode_json(MODULES, &self.modules.advance(&trace.modules), out)?;
        encode_json(METRICS, self.metrics.advance(trace.metrics.rows()), out)?;
        encode_json(EVENT_TYPES, self.event_types.advance(trace.event_types.rows()), out)?;
        encode_json(SOURCES, self.sources.advance(&trace.sources), out)?;
        encode(STRINGS, self.strings.advance(trace.strings.rows()), out, |text, trailing| {
            trailing.extend_from_slice(text.as_bytes());
            [text.len() as u64]
        })?;
        encode(FRAMES, self.frames.advance(trace.frames.rows()), out, |frame, _| {
            [frame.address, frame.module.0.into()]
        })?;
        let nodes = trace.stacks.nodes();
        self.callees.encode(nodes, nodes.len() - self.stacks.advance(nodes).len(), out)?;
        encode(
            COMPLETIONS,
            self.completions.advance(&trace.stacks.completions),
            out,
            |(reserved, stack), _| [reserved.0.into(), stack.0.into()],
        )?;
        encode(REPLACEMENTS, self.replacements.advance(&trace.replacements), out, |one, _| {
            [one.since_ns, one.frame.0.into(), one.by.0.into()]
        })?;
        encode(FUNCTIONS, self.functions.advance(trace.symbols.functions.rows()), out, |function, _| {
            [function.name.0.into(), function.module.0.into()]
        })?;
        locations::encode(self.named.advance(&trace.symbols.named), trace, out)?;
        Ok(chunks)
    }
}

fn encode_json<T: Serialize>(kind: ChunkKind, rows: &[T], out: &mut Vec<Chunk>) -> io::Result<()> {
    for rows in rows.chunks(JSON_ROWS) {
        out.push(Chunk::new(kind, &serde_json::to_vec(rows)?)?);
    }
    Ok(())
}

pub(super) fn decoder(kind: ChunkKind) -> Option<Decoder> {
    Some(match kind {
        INFO => |payload, trace| json(payload).map(|info| trace.info = info),
        PROCESSES => |payload, trace| {
            let older_parent = |id, row: &Process| row.parent.is_none_or(|parent| parent.index() < id);
            decode_edits(payload, &mut trace.processes, older_parent)
        },
        THREADS => |payload, trace| {
            decode_edits(payload, &mut trace.threads, |_, row: &Thread| {
                row.process.index() < trace.processes.len()
            })
        },
        MODULES => |payload, trace| decode_edits(payload, &mut trace.modules, |_, _| true),
        METRICS => |payload, trace| decode_rows(payload, &mut trace.metrics, u16::MAX.into()),
        EVENT_TYPES => |payload, trace| decode_rows(payload, &mut trace.event_types, u32::MAX as usize),
        SOURCES => |payload, trace| json(payload).map(|rows: Vec<_>| trace.sources.extend(rows)),
        STRINGS => decode_strings,
        FRAMES => decode_frames,
        COMPLETIONS => decode_completions,
        REPLACEMENTS => decode_replacements,
        FUNCTIONS => decode_functions,
        LOCATIONS => locations::decode,
        _ => return None,
    })
}

fn json<T: DeserializeOwned>(payload: Payload) -> Option<T> {
    serde_json::from_slice(payload.bytes).ok()
}

fn decode_edits<I: Id, T: DeserializeOwned>(
    payload: Payload,
    table: &mut Editable<I, T>,
    valid: impl Fn(usize, &T) -> bool,
) -> Option<()> {
    for (id, row) in json::<Vec<(usize, T)>>(payload)? {
        if id > table.len() || !valid(id, &row) {
            return None;
        } else if id == table.len() {
            table.push(row);
        } else {
            *table.edit(I::new(id)) = row;
        }
    }
    Some(())
}

fn decode_rows<I: Id, T: DeserializeOwned>(
    payload: Payload,
    table: &mut Interned<I, T>,
    most: usize,
) -> Option<()> {
    for row in json(payload).filter(|rows: &Vec<T>| table.len() + rows.len() <= most)? {
        table.push(row);
    }
    Some(())
}

fn decode_strings(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[length], trailing| {
        trace.strings.push(str::from_utf8(trailing.take(length)?).ok()?.into());
        Some(())
    })
}

fn decode_frames(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[address, module], _| {
        trace.frames.push(Frame { module: id(module, trace.modules.len())?, address });
        Some(())
    })
}

fn decode_completions(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[reserved, stack], _| {
        let known = trace.stacks.nodes.len();
        trace.stacks.complete(id(reserved, known)?, id(stack, known)?);
        Some(())
    })
}

fn decode_replacements(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[since_ns, frame, by], _| {
        let known = trace.frames.len();
        trace.replacements.push(Replacement { frame: id(frame, known)?, since_ns, by: id(by, known)? });
        Some(())
    })
}

fn decode_functions(payload: Payload, trace: &mut Trace) -> Option<()> {
    decode(payload, |[name, module], _| {
        let function =
            Function { module: id(module, trace.modules.len())?, name: id(name, trace.strings.len())? };
        trace.symbols.functions.push(function);
        Some(())
    })
}
