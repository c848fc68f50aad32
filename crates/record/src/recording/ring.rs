//! The newest records of a circular recording.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use tracesift_trace::sift::{self, Chunk, Writer};
use tracesift_trace::{Trace, Wait};

/// About what a stack node, and a frame, take in memory with their hash table entries.
const NODE_BYTES: u64 = 24;
const FRAME_BYTES: u64 = 48;

/// What is held for each batch beside its chunks.
const BATCH_OVERHEAD_BYTES: u64 = 128;

/// The records of one flush.
struct Batch {
    chunks: Vec<Chunk>,
    bytes: u64,
    last_ns: u64,
}

/// Holds records compressed, and drops the oldest. Definitions stay in the trace and count toward the size.
#[derive(Clone)]
pub(super) struct Ring {
    capacity_bytes: u64,
    batches: VecDeque<Arc<Batch>>,
    bytes: u64,
}

impl Ring {
    pub fn new(capacity_bytes: u64) -> Self {
        Self { capacity_bytes, batches: VecDeque::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Moves the records out of the trace.
    pub fn take(&mut self, trace: &mut Trace) -> io::Result<()> {
        let mut chunks = sift::encode_records(trace)?;
        chunks.append(&mut trace.attachments);
        if !chunks.is_empty() {
            let bytes = chunks.iter().map(Chunk::file_len).sum::<u64>() + BATCH_OVERHEAD_BYTES;
            self.batches.push_back(Arc::new(Batch { chunks, bytes, last_ns: last_time_ns(trace) }));
            self.bytes += bytes;
        }
        trace.clear_records();

        let definitions =
            trace.stacks.nodes().len() as u64 * NODE_BYTES + trace.frames.len() as u64 * FRAME_BYTES;
        let room = self.capacity_bytes.saturating_sub(definitions).max(self.capacity_bytes / 2);
        while self.bytes > room && self.batches.len() > 1 {
            let Some(oldest) = self.batches.pop_front() else { break };
            self.bytes -= oldest.bytes;
            trace.info.kept_from_ns = trace.info.kept_from_ns.max(oldest.last_ns);
        }
        Ok(())
    }

    /// Writes a whole file: every definition, and the records that are held.
    pub fn write(&self, out: impl Write, trace: &Trace) -> io::Result<()> {
        let mut writer = Writer::new(out)?;
        writer.definitions(trace)?;
        writer.chunks(self.batches.iter().flat_map(|batch| &batch.chunks))?;
        writer.finish(trace).map(drop)
    }
}

fn last_time_ns(trace: &Trace) -> u64 {
    let samples = trace.samples.iter().map(|sample| sample.time_ns);
    let events = trace.events.rows.iter().map(|event| event.time_ns);
    let file_io = trace.file_io.iter().map(|io| io.time_ns);
    samples.chain(events).chain(file_io).chain(trace.waits.iter().map(Wait::end_ns)).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use tracesift_trace::{Builder, Sample};

    use super::*;

    #[test]
    fn the_newest_records_are_kept_with_definitions_older_than_them() {
        let mut builder = Builder::default();
        let process = builder.process_started(0, 7, None, "old");
        let thread = builder.thread_started(0, process, 7);
        let stack = builder.stack(0, process, &[0x10, 0x20], false);
        let mut ring = Ring::new(4000);
        for time_ns in 1..=10_000 {
            builder.trace.samples.push(Sample::cpu(time_ns, thread, 0, stack));
            if time_ns % 100 == 0 {
                ring.take(&mut builder.trace).unwrap();
                assert!(ring.bytes() <= 4000);
            }
        }
        let mut file = Vec::new();
        ring.write(&mut file, &builder.trace).unwrap();

        let trace = sift::read(&file[..]).unwrap();
        let kept_from_ns = trace.info.kept_from_ns;
        assert!((5000..9000).contains(&kept_from_ns), "{kept_from_ns}");
        assert!(trace.samples.iter().map(|sample| sample.time_ns).eq(kept_from_ns + 1..=10_000));
        assert_eq!(trace.processes[process].name, "old");
        assert_eq!(trace.stacks.frames(trace.samples[0].stack).count(), 2);
    }
}
