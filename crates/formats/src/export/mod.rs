//! Writes a trace in the formats of other tools.

mod chrome;
mod collapsed;
mod firefox;
mod parquet;
mod pprof;
mod speedscope;
mod svg;

use std::collections::BTreeMap;

pub use chrome::chrome;
pub use collapsed::collapsed;
pub use firefox::firefox;
pub use parquet::{ParquetTable, parquet, parquet_path};
pub use pprof::pprof;
pub use speedscope::speedscope;
pub use svg::svg;
use tracesift_query::{Record, Records};
use tracesift_trace::ThreadId;

/// Each thread's records, in time order.
fn by_thread(records: &Records) -> BTreeMap<ThreadId, Vec<Record>> {
    let mut threads: BTreeMap<ThreadId, Vec<Record>> = BTreeMap::new();
    records.for_each(|record| threads.entry(record.thread).or_default().push(record));
    threads
}
