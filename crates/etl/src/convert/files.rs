//! File and disk operations, with their ends and the names of their files.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, FileIo, FileOperation, StringId};

use super::{Context, Moment};
use crate::bytes::Wide;
use crate::decode::{FileName, Io, IoKind, NamePhase};
use crate::header::Clock;

/// A file's path, which a later record may bring. The operations on the file share one.
type Name = u32;

/// Paths stay in UTF-16 until an operation needs one, as a rundown lists every open file.
#[derive(Debug, Default)]
struct Names {
    bytes: Vec<u8>,
    /// Empty while the path is unknown.
    ranges: Vec<Range<usize>>,
}

impl Names {
    fn add(&mut self, path: Wide<'_>) -> Name {
        self.ranges.push(0..0);
        let name = self.ranges.len() as Name - 1;
        self.fill(name, path);
        name
    }

    /// Says whether the name was still unknown.
    fn fill(&mut self, name: Name, path: Wide<'_>) -> bool {
        let unknown = !self.is_known(name);
        if unknown {
            self.ranges[name as usize] = self.bytes.len()..self.bytes.len() + path.0.len();
            self.bytes.extend_from_slice(path.0);
        }
        unknown
    }

    fn is_known(&self, name: Name) -> bool {
        !self.ranges[name as usize].is_empty()
    }

    fn path(&self, name: Name) -> Wide<'_> {
        Wide(&self.bytes[self.ranges[name as usize].clone()])
    }
}

#[derive(Debug)]
struct Operation {
    at: Moment,
    duration_ns: u64,
    bytes: u64,
    kind: FileOperation,
    name: Option<Name>,
}

#[derive(Debug, Default)]
pub(super) struct Files {
    names: Names,
    by_key: FxHashMap<u64, Name>,
    by_object: FxHashMap<u64, Name>,
    running: FxHashMap<u64, Operation>,
    done: Vec<Operation>,
}

impl Files {
    pub fn name(&mut self, record: &FileName<'_>) {
        let earlier = self.by_key.remove(&record.key).filter(|_| record.phase != NamePhase::Begins);
        let filled = earlier.filter(|&name| self.names.fill(name, record.path()));
        if record.phase != NamePhase::Ends {
            self.by_key.insert(record.key, filled.unwrap_or_else(|| self.names.add(record.path())));
        }
    }

    pub fn begin(&mut self, mut at: Moment, io: &Io<'_>, clock: &Clock) {
        let mut duration_ns = 0;
        let kind = match io.kind {
            IoKind::Open(path) => {
                self.by_object.insert(io.object, self.names.add(path));
                FileOperation::Open
            }
            IoKind::Read => FileOperation::Read,
            IoKind::Write => FileOperation::Write,
            IoKind::Close | IoKind::Other => FileOperation::Other,
            IoKind::Disk { write, ticks } => {
                duration_ns = clock.span_ns(ticks).min(at.time_ns);
                at.time_ns -= duration_ns;
                if write { FileOperation::DiskWrite } else { FileOperation::DiskRead }
            }
            IoKind::HardFault => return,
        };
        let by_key = (io.key != 0)
            .then(|| *self.by_key.entry(io.key).or_insert_with(|| self.names.add(Wide::default())));
        let name = by_key
            .filter(|&name| self.names.is_known(name))
            .or(self.by_object.get(&io.object).copied())
            .or(by_key);
        if io.kind == IoKind::Close {
            self.by_object.remove(&io.object);
        }
        let operation = Operation { at, duration_ns, bytes: io.bytes.into(), kind, name };
        self.done.extend(if io.irp == 0 { Some(operation) } else { self.running.insert(io.irp, operation) });
    }

    pub fn end(&mut self, time_ns: u64, irp: u64, transferred: u64) {
        self.done.extend(self.running.remove(&irp).map(|operation| Operation {
            duration_ns: time_ns.saturating_sub(operation.at.time_ns),
            bytes: operation.bytes.min(transferred),
            ..operation
        }));
    }

    /// No more ends will come.
    pub fn close(&mut self) {
        self.done.extend(self.running.drain().map(|(_, operation)| operation));
    }

    pub fn resolve(&mut self, context: &mut Context, builder: &mut Builder) {
        let due_ns = context.due_ns;
        let nameless = |name| !self.names.is_known(name);
        // An operation on a file with no name yet waits for the closing rundown.
        let due = |operation: &mut Operation| {
            due_ns == u64::MAX || operation.at.time_ns < due_ns && !operation.name.is_some_and(nameless)
        };
        let mut paths: FxHashMap<Name, StringId> = FxHashMap::default();
        for Operation { at, duration_ns, bytes, kind, name } in self.done.extract_if(.., due) {
            let text = |name| context.frames.paths().for_users(self.names.path(name).text());
            let path = name.map_or(StringId::EMPTY, |name| {
                *paths.entry(name).or_insert_with(|| builder.trace.string(&text(name)))
            });
            let thread = context.tasks.row(at.task, builder).0;
            builder.trace.file_io.push(FileIo {
                time_ns: at.time_ns,
                duration_ns,
                bytes,
                thread,
                path,
                operation: kind,
            });
        }
    }
}
