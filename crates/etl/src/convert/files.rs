//! File and disk operations, with their ends and the names of their files.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, FileIo, FileOperation, StringId};

use super::{Context, Moment};
use crate::bytes::Wide;
use crate::decode::{FileName, Io, IoKind, NamePhase};
use crate::header::Clock;

/// A path in UTF-16, which a later record may bring. The operations on a file share one.
type Name = Arc<OnceLock<Box<[u8]>>>;

fn known(path: Wide<'_>) -> Name {
    Arc::new(OnceLock::from(Box::from(path.0)))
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
    by_key: FxHashMap<u64, Name>,
    by_object: FxHashMap<u64, Name>,
    running: FxHashMap<u64, Operation>,
    done: Vec<Operation>,
}

impl Files {
    pub fn name(&mut self, record: &FileName<'_>) {
        match record.phase {
            NamePhase::Begins => _ = self.by_key.insert(record.key, known(record.path())),
            NamePhase::Holds => {
                let name = self.by_key.entry(record.key).or_default();
                if name.set(record.path().0.into()).is_err() {
                    *name = known(record.path());
                }
            }
            NamePhase::Ends => {
                _ = self.by_key.remove(&record.key).map(|name| name.set(record.path().0.into()))
            }
        }
    }

    pub fn begin(&mut self, mut at: Moment, io: &Io<'_>, clock: &Clock) {
        let mut duration_ns = 0;
        let kind = match io.kind {
            IoKind::Open(path) => {
                self.by_object.insert(io.object, known(path));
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
        let by_key = (io.key != 0).then(|| &*self.by_key.entry(io.key).or_default());
        let name =
            by_key.filter(|name| name.get().is_some()).or(self.by_object.get(&io.object)).or(by_key).cloned();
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
        let nameless = |name: &Name| name.get().is_none();
        // An operation on a file with no name yet waits for the closing rundown.
        let due = |operation: &mut Operation| {
            due_ns == u64::MAX
                || operation.at.time_ns < due_ns && !operation.name.as_ref().is_some_and(nameless)
        };
        let mut paths: FxHashMap<Box<[u8]>, StringId> = FxHashMap::default();
        for Operation { at, duration_ns, bytes, kind, name } in self.done.extract_if(.., due) {
            let path = name.as_deref().and_then(OnceLock::get).map_or(StringId::EMPTY, |raw| {
                paths.get(raw).copied().unwrap_or_else(|| {
                    let path = builder.trace.string(&context.frames.paths().for_users(Wide(raw).text()));
                    *paths.entry(raw.clone()).or_insert(path)
                })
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
