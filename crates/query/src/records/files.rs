//! File I/O by path.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde_json::Value;
use tracesift_trace::{FileIo, FileOperation, Id, StringId};

use super::weigh::during;
use crate::{Engine, Query, Sheet, SheetColumn, Unit};

#[derive(Default)]
struct Sums {
    count: u64,
    time_ns: u64,
    read: u64,
    written: u64,
    on_disk: u64,
}

fn is_below_cache(io: &FileIo) -> bool {
    matches!(io.operation, FileOperation::DiskRead | FileOperation::DiskWrite)
}

impl Engine {
    /// The search applies to paths.
    pub(super) fn file_sheet(&self, query: &Query) -> Sheet {
        let trace = self.trace();
        let chosen = self.thread_mask(&query.selection);
        // A read and the disk transfer that serves it are the same bytes, so only one level is summed.
        let disk_only = trace.file_io.iter().all(is_below_cache);
        let mut by_path: FxHashMap<StringId, Sums> = FxHashMap::default();
        for io in during(&trace.file_io, &query.selection.time_ns, |io| io.time_ns) {
            if !chosen[io.thread.index()] {
                continue;
            }
            let sums = by_path.entry(io.path).or_default();
            let add = |sum: &mut u64, amount| *sum = sum.saturating_add(amount);
            if is_below_cache(io) {
                add(&mut sums.on_disk, io.bytes);
            }
            if is_below_cache(io) == disk_only {
                sums.count += 1;
                add(&mut sums.time_ns, io.duration_ns);
                match io.operation {
                    FileOperation::Read | FileOperation::DiskRead => add(&mut sums.read, io.bytes),
                    FileOperation::Write | FileOperation::DiskWrite => add(&mut sums.written, io.bytes),
                    FileOperation::Open | FileOperation::Other => {}
                }
            }
        }
        let name = |path| if path == StringId::EMPTY { "[unknown]" } else { trace.strings[path].as_str() };
        let search = query.search.trim().to_lowercase();
        let mut files: Vec<(&str, Sums)> =
            by_path.into_iter().map(|(path, sums)| (name(path), sums)).collect();
        files.retain(|(name, _)| name.to_lowercase().contains(&search));
        files.sort_unstable_by_key(|&(name, ref sums)| (Reverse((sums.time_ns, sums.count)), name));
        let shows_disk = !disk_only && trace.file_io.iter().any(is_below_cache);
        let row = |(name, Sums { count, time_ns, read, written, on_disk })| {
            let numbers = [time_ns, count, read.saturating_add(written), read, written, on_disk];
            std::iter::once(Value::from(name)).chain(numbers.map(Value::from)).collect()
        };
        Sheet {
            title: if disk_only { "Disk transfers by file" } else { "File operations" }.into(),
            whole: files.iter().fold(0, |sum, (_, sums)| sum.saturating_add(sums.time_ns)),
            columns: vec![
                SheetColumn::new("name", "File", Unit::Text),
                SheetColumn::share("time_ns", "Time", Unit::Nanoseconds),
                SheetColumn::new("count", "Count", Unit::Count),
                SheetColumn::new("bytes", "", Unit::Bytes),
                SheetColumn::new("read_bytes", "Read", Unit::Bytes),
                SheetColumn::new("written_bytes", "Written", Unit::Bytes),
                SheetColumn::new("disk_bytes", if shows_disk { "On disk" } else { "" }, Unit::Bytes),
            ],
            rows: files.into_iter().map(row).collect(),
        }
    }
}
