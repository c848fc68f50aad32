//! Drains the blocks and definitions of one process.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::FxHashMap;
use tracesift_dotnet_agent::protocol::wire::Reader;
use tracesift_dotnet_agent::protocol::{self, Block, Definition, SEGMENT_BYTES, Segment, event, file, state};
use tracesift_trace::{Process, ProcessId, Thread, Trace};

use super::Entered;
use super::timebase::Scale;
use crate::store::{ThreadWriter, names_chunk};
use crate::{ExceptionStatus, Names, Outcome};

/// Where events go.
pub struct Sink<'a, 'w> {
    pub trace: &'a mut Trace,
    pub recording: u32,
    pub scale: Scale,
    pub calls: &'a mut u64,
    pub watcher: Option<&'a mut (dyn FnMut(Entered) + 'w)>,
}

pub struct Member {
    pub alive: PathBuf,
    blocks: File,
    segments: Vec<Segment>,
    definitions: File,
    /// The start of a definition that the agent is still writing.
    unread: Vec<u8>,
    state: State,
}

struct State {
    process: ProcessId,
    names: Names,
    thread_names: FxHashMap<u32, String>,
    streams: FxHashMap<u32, Stream>,
}

/// How far one thread's events have been read.
#[derive(Default)]
struct Stream {
    ordinal: u32,
    offset: usize,
    payload: Vec<u8>,
    writer: Option<ThreadWriter>,
}

impl Member {
    pub fn open(alive: &Path, trace: &mut Trace) -> io::Result<Self> {
        let blocks = File::options().read(true).write(true).open(alive.with_extension(file::BLOCKS))?;
        let definitions = File::open(alive.with_extension(file::NAMES))?;
        let process = trace.processes.push(Process::default());
        let state = State {
            process,
            names: Names::default(),
            thread_names: Default::default(),
            streams: Default::default(),
        };
        Ok(Self { alive: alive.into(), blocks, segments: Vec::new(), definitions, unread: Vec::new(), state })
    }

    /// Reads all that is there. Gives how many bytes of events that was.
    pub fn drain(&mut self, sink: &mut Sink) -> io::Result<usize> {
        while self.segments.len() < self.blocks.metadata()?.len() as usize / SEGMENT_BYTES {
            self.segments.push(Segment::map(&self.blocks, self.segments.len())?);
        }
        // Noting how far the blocks go before reading the definitions ensures that all they name is defined.
        let mut pending = Vec::new();
        for block in self.segments.iter().flat_map(Segment::blocks) {
            let state = block.state.load(Acquire);
            if state != state::FREE && block.recording.load(Relaxed) == sink.recording {
                pending.push((block, block.used.load(Acquire) as usize, state == state::CLOSED));
            } else if state == state::CLOSED {
                block.state.store(state::FREE, Release);
            }
        }
        self.definitions.read_to_end(&mut self.unread)?;
        self.state.define(&mut self.unread, sink.trace)?;

        pending.sort_by_key(|(block, ..)| (block.thread.load(Relaxed), block.ordinal.load(Relaxed)));
        pending
            .into_iter()
            .map(|(block, used, closed)| self.state.read_block(block, used, closed, sink))
            .sum()
    }

    pub fn flush(&mut self, trace: &mut Trace) -> io::Result<()> {
        let mut writers = self.state.streams.values_mut().filter_map(|stream| stream.writer.as_mut());
        writers.try_for_each(|writer| writer.flush(&mut trace.attachments))
    }

    /// Ends the calls that are still running.
    pub fn finish(&mut self, trace: &mut Trace, now_ns: u64, died: bool) -> io::Result<()> {
        if died {
            trace.processes.edit(self.state.process).end_ns = Some(now_ns);
        }
        let writers = self.state.streams.values_mut().filter_map(|stream| stream.writer.as_mut());
        writers.for_each(|writer| writer.leave_all(now_ns));
        self.flush(trace)
    }
}

impl State {
    fn define(&mut self, unread: &mut Vec<u8>, trace: &mut Trace) -> io::Result<()> {
        let (mut input, mut whole) = (Reader(unread), 0);
        while let Some(definition) = Definition::read(&mut input) {
            whole = unread.len() - input.0.len();
            match self.names.add(definition) {
                Some(Definition::Process { pid, executable }) => {
                    let process = trace.processes.edit(self.process);
                    (process.pid, process.name) = (pid, protocol::file_name(&executable).into());
                }
                Some(Definition::ThreadName { thread, name }) => {
                    if let Some(writer) = self.streams.get(&thread).and_then(|stream| stream.writer.as_ref())
                    {
                        trace.threads.edit(writer.thread).name.clone_from(&name);
                    }
                    self.thread_names.insert(thread, name);
                }
                _ => {}
            }
        }
        if whole > 0 {
            trace.attachments.push(names_chunk(self.process, unread.drain(..whole).as_slice())?);
        }
        Ok(())
    }

    fn read_block(&mut self, block: &Block, used: usize, closed: bool, sink: &mut Sink) -> io::Result<usize> {
        let number = block.thread.load(Relaxed);
        let stream = self.streams.entry(number).or_default();
        // The scan can pass a thread's block just before it is closed, and then meet the next.
        if block.ordinal.load(Relaxed) != stream.ordinal {
            return Ok(0);
        }
        let used = used.min(protocol::BLOCK_CAPACITY);
        // SAFETY: the agent does not write below `used` until the block is freed.
        let bytes = unsafe { std::slice::from_raw_parts(block.data.get().cast::<u8>(), used) };
        let bytes = bytes.get(stream.offset..).unwrap_or_default();
        let new_thread = |start_ns| Thread {
            tid: block.os_thread.load(Relaxed),
            process: self.process,
            name: self.thread_names.get(&number).cloned().unwrap_or_default(),
            start_ns,
            end_ns: None,
        };
        let ended = stream.read(Reader(bytes), &self.names, new_thread, sink)?;
        stream.offset = used;
        if closed {
            (stream.ordinal, stream.offset) = (stream.ordinal + 1, 0);
            block.state.store(state::FREE, Release);
        }
        if ended {
            (stream.writer, stream.payload) = (None, Vec::new());
            self.thread_names.remove(&number);
        }
        Ok(bytes.len())
    }
}

impl Stream {
    /// Gives whether the thread has ended.
    fn read(
        &mut self,
        mut input: Reader,
        names: &Names,
        new_thread: impl Fn(u64) -> Thread,
        sink: &mut Sink,
    ) -> io::Result<bool> {
        let mut payload: &[u8] = &[];
        while let Some(code) = input.array().map(u32::from_le_bytes) {
            let (kind, operand) = (code & ((1 << event::KIND_BITS) - 1), code >> event::KIND_BITS);
            if kind == event::PAYLOAD {
                if !payload.is_empty() {
                    self.payload.extend_from_slice(payload);
                }
                payload = input.bytes(operand as usize).unwrap_or_default();
                continue;
            }
            // Most payloads come in one piece, and need no copy.
            let mut whole = std::mem::take(&mut payload);
            if !self.payload.is_empty() {
                self.payload.extend_from_slice(whole);
                whole = &self.payload;
            }
            let time_ns = sink.scale.ns(input.array().map_or(0, u64::from_le_bytes));
            let writer = (self.writer).get_or_insert_with(|| {
                ThreadWriter::new(sink.trace.threads.push(new_thread(time_ns)), time_ns)
            });
            match kind {
                event::ENTER => {
                    writer.enter(time_ns, operand, whole);
                    *sink.calls += 1;
                    if let Some(watcher) = &mut sink.watcher {
                        watcher(Entered::new(writer, names, sink.trace, whole));
                    }
                }
                event::LEAVE => {
                    writer.leave(time_ns, Outcome::ALL[operand as usize % Outcome::ALL.len()], whole)
                }
                event::THROW | event::EXCEPTION_STATUS => {
                    let status = ExceptionStatus::ALL[operand as usize % ExceptionStatus::ALL.len()];
                    writer.exception(time_ns, status, whole);
                }
                _ => {
                    writer.leave_all(time_ns);
                    sink.trace.threads.edit(writer.thread).end_ns = Some(time_ns);
                    return writer.flush(&mut sink.trace.attachments).map(|()| true);
                }
            }
            self.payload.clear();
            if writer.is_full() {
                writer.flush(&mut sink.trace.attachments)?;
            }
        }
        self.payload.extend_from_slice(payload);
        Ok(false)
    }
}
