//! Walks a stream's blocks, and gives each event with all that it refers to.

use rustc_hash::FxHashMap;
use tracesift_etl::Fields;
use tracesift_trace::{Builder, Loss, ProcessId, StackId};

use super::blocks::{Blocks, Header, Kind, Rows, sized, string};
use super::metadata::{self, Metadata};

/// The runtime keeps only the innermost frames of a deeper stack.
const MAX_FRAMES: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

pub struct Stack {
    addresses: Box<[u64]>,
    /// What it was found to be, in which process, and in which generation of the stacks.
    resolved: Option<((ProcessId, u64), StackId)>,
}

impl Stack {
    pub fn resolve(&mut self, time_ns: u64, process: ProcessId, builder: &mut Builder) -> StackId {
        let key = (process, builder.stack_generation());
        let known = self.resolved.filter(|known| known.0 == key).map(|(_, id)| id);
        let new = || builder.stack(time_ns, process, &self.addresses, self.addresses.len() == MAX_FRAMES);
        self.resolved.insert((key, known.unwrap_or_else(new))).1
    }
}

pub struct Item<'a, 's> {
    pub time_ns: u64,
    pub cpu: u16,
    pub thread: &'s Thread,
    pub metadata: &'s mut Metadata,
    pub stack: Option<&'s mut Stack>,
    pub payload: Fields<'a>,
}

#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub events: u64,
    pub last_ns: u64,
    pub losses: Vec<Loss>,
    pub skipped_bytes: usize,
    pub has_end: bool,
}

#[derive(Default)]
pub(super) struct State {
    header: Header,
    metadata: FxHashMap<u32, Metadata>,
    stacks: FxHashMap<u32, Stack>,
    threads: FxHashMap<u64, Thread>,
    /// For each thread that logs, the number and time of its last event.
    sequences: FxHashMap<u64, (u32, u64)>,
    pub outcome: Outcome,
}

/// Events of different threads are only roughly in time order.
pub(super) fn walk<'a>(header: Header, blocks: Blocks<'a>, mut visit: impl FnMut(Item<'a, '_>)) -> Outcome {
    let mut state = State::new(header);
    for (kind, block) in blocks {
        state.block(kind, block, &mut visit);
        if state.outcome.has_end {
            break;
        }
    }
    state.outcome
}

impl<'a> State {
    pub fn new(header: Header) -> Self {
        Self { header, ..Self::default() }
    }

    pub fn block(&mut self, kind: Kind, block: Fields<'a>, visit: &mut impl FnMut(Item<'a, '_>)) {
        match kind {
            Kind::End => self.outcome.has_end = true,
            Kind::Events => self.events(block, visit),
            Kind::Metadata => self.metadata.extend(metadata::read(block, self.header.is_version_6)),
            Kind::Stacks => _ = self.add_stacks(block),
            Kind::Threads => _ = self.add_threads(block),
            Kind::SequencePoint => _ = self.sequence_point(block),
            Kind::RemovedThreads => _ = self.remove_threads(block),
            Kind::Trace | Kind::Other => {}
        }
    }

    fn time_ns(&self, tick: u64) -> u64 {
        let ns = u128::from(tick.saturating_sub(self.header.first_tick)) * 1_000_000_000
            / u128::from(self.header.hz);
        ns.try_into().unwrap_or(u64::MAX)
    }

    fn events(&mut self, block: Fields<'a>, visit: &mut impl FnMut(Item<'a, '_>)) {
        let mut rows = Rows::new(block, self.header.is_version_6);
        for row in &mut rows {
            let time_ns = self.time_ns(row.tick);
            self.count_losses(row.capture_thread, row.sequence.wrapping_sub(1), time_ns);
            self.sequences.insert(row.capture_thread, (row.sequence, time_ns));
            self.outcome.events += 1;
            self.outcome.last_ns = self.outcome.last_ns.max(time_ns);
            let Some(metadata) = self.metadata.get_mut(&row.metadata) else {
                self.outcome.skipped_bytes += row.payload.len().max(1);
                continue;
            };
            let thread = self.threads.entry(row.thread).or_insert_with(|| Thread {
                pid: self.header.pid,
                tid: row.thread as u32,
                name: String::new(),
            });
            let (cpu, stack) = (row.cpu.try_into().unwrap_or(0), self.stacks.get_mut(&row.stack));
            visit(Item {
                time_ns,
                cpu,
                thread,
                metadata,
                stack,
                payload: Fields { rest: row.payload, pointer_size: self.header.pointer_size },
            });
        }
        self.outcome.skipped_bytes += rows.skipped();
    }

    /// Takes the word that a thread has tried to log this many events. Fewer than before means a new thread.
    fn count_losses(&mut self, thread: u64, tried: u32, time_ns: u64) {
        let (seen, since_ns) = self.sequences.entry(thread).or_default();
        if let Ok(count @ 1..) = u64::try_from(tried.wrapping_sub(*seen) as i32) {
            self.outcome.losses.push(Loss { start_ns: time_ns.min(*since_ns), end_ns: time_ns, count });
            *seen = tried;
        }
    }

    fn add_stacks(&mut self, mut block: Fields<'a>) -> Option<()> {
        let first = block.u32()?;
        for offset in 0..block.u32()? {
            let length = block.u32()?;
            let mut input =
                Fields { rest: block.take(length as usize)?, pointer_size: self.header.pointer_size };
            let addresses = std::iter::from_fn(|| input.pointer()).collect();
            self.stacks.insert(first.wrapping_add(offset), Stack { addresses, resolved: None });
        }
        Some(())
    }

    fn add_threads(&mut self, mut block: Fields<'a>) -> Option<()> {
        loop {
            let mut row = sized(&mut block)?;
            let index = row.varint()?;
            let mut thread = Thread { pid: self.header.pid, tid: index as u32, name: String::new() };
            while let Some(kind @ 1..=4) = row.u8() {
                match kind {
                    1 => thread.name = string(&mut row)?.into_owned(),
                    2 => thread.pid = row.varint()? as u32,
                    3 => thread.tid = row.varint()? as u32,
                    _ => _ = (string(&mut row)?, string(&mut row)?),
                }
            }
            self.threads.insert(index, thread);
        }
    }

    fn remove_threads(&mut self, mut block: Fields<'a>) -> Option<()> {
        loop {
            let (index, tried) = (block.varint()?, block.varint()? as u32);
            self.count_losses(index, tried, self.outcome.last_ns);
            self.sequences.remove(&index);
            self.threads.remove(&index);
        }
    }

    fn sequence_point(&mut self, mut block: Fields<'a>) -> Option<()> {
        self.stacks = FxHashMap::default();
        let (time_ns, is_version_6) = (self.time_ns(block.u64()?), self.header.is_version_6);
        let flags = if is_version_6 { block.u32()? } else { 0 };
        for _ in 0..block.u32()? {
            let (thread, tried) = if is_version_6 {
                (block.varint()?, block.varint()? as u32)
            } else {
                (block.u64()?, block.u32()?)
            };
            self.count_losses(thread, tried, time_ns);
        }
        if flags & 1 != 0 {
            (self.threads, self.sequences) = Default::default();
        }
        if flags & 2 != 0 {
            self.metadata = FxHashMap::default();
        }
        Some(())
    }
}
