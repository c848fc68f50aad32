//! Reads the names, outlines and exceptions of a trace.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracesift_dotnet_agent::protocol::Definition;
use tracesift_dotnet_agent::protocol::wire::Reader;
use tracesift_trace::Trace;

use super::outline::{Closing, Outline};
use super::*;
use crate::{Outcome, Value};

/// Whether a trace is one of .NET calls.
pub fn has_calls(trace: &Trace) -> bool {
    trace.attachments.iter().any(|chunk| chunk.kind() == NAMES)
}

impl Calls {
    /// Quick: the calls themselves stay compressed.
    pub fn new(trace: &Trace) -> Result<Self, Damaged> {
        load(trace).ok_or(Damaged)
    }
}

fn payloads(trace: &Trace, kind: ChunkKind) -> impl Iterator<Item = Option<Vec<u8>>> {
    trace.attachments.iter().filter(move |chunk| chunk.kind() == kind).map(|chunk| chunk.payload().ok())
}

fn load(trace: &Trace) -> Option<Calls> {
    let mut names: Vec<Names> = trace.processes.rows().iter().map(|_| Names::default()).collect();
    let (mut bytes_left, mut definitions_left) = (MAX_NAME_BYTES, MAX_DEFINITIONS);
    for payload in payloads(trace, NAMES) {
        let payload = payload?;
        bytes_left = bytes_left.checked_sub(payload.len())?;
        let mut input = Reader(&payload);
        let names = names.get_mut(input.number::<usize>()?)?;
        while !input.0.is_empty() {
            definitions_left = definitions_left.checked_sub(1)?;
            names.add(Definition::read(&mut input)?);
        }
    }
    let names: Vec<Arc<Names>> = names.into_iter().map(Arc::new).collect();
    let thread = |(id, thread): (ThreadId, &tracesift_trace::Thread)| ThreadCalls {
        id,
        process: thread.process,
        pid: trace.processes[thread.process].pid,
        tid: thread.tid,
        name: thread.name.clone(),
        names: names[thread.process.0 as usize].clone(),
        call_count: 0,
        pages: Vec::new(),
        long_calls: Vec::new(),
    };
    let mut threads: Vec<ThreadCalls> = trace.threads.iter().map(thread).collect();

    let mut running = vec![None; threads.len()];
    let mut columns = BTreeMap::new();
    for chunk in &trace.attachments {
        if chunk.kind() != OUTLINE {
            columns.insert(chunk.kind(), chunk);
            continue;
        }
        let outline = Outline::from_bytes(&chunk.payload().ok()?)?;
        let mut column = |kind| columns.remove(&kind).cloned();
        let columns = (column(OPERATIONS)?, column(TIMES)?, column(VALUES));
        let index = outline.thread as usize;
        threads.get_mut(index)?.add_page(outline, columns, &mut running[index])?;
    }
    // In a file that was cut, calls are known to have lasted until their thread's last event.
    for (thread, mut running) in threads.iter_mut().zip(running) {
        while let Some(call) = running.map(|index| &mut thread.long_calls[index]) {
            (call.closing.end_ns, running) = (thread.pages.last()?.time_ns.end, call.caller);
        }
    }
    Some(Calls { exceptions: exceptions(trace, &threads)?, names, threads })
}

impl ThreadCalls {
    fn add_page(
        &mut self,
        outline: Outline,
        (operations, times, values): (Chunk, Chunk, Option<Chunk>),
        running: &mut Option<usize>,
    ) -> Option<()> {
        let (inherited, first_opened) = (*running, self.long_calls.len());
        for closing in outline.closings {
            let call = &mut self.long_calls[(*running)?];
            (call.closing, *running) = (closing, call.caller);
        }
        for opening in outline.openings {
            let closing =
                Closing { end_ns: opening.start_ns, outcome: Outcome::Unfinished, result: Vec::new() };
            let caller = running.replace(self.long_calls.len());
            self.long_calls.push(LongCall { caller, opening, closing });
        }
        self.call_count = self.call_count.checked_add(outline.call_count)?;
        let (time_ns, opened) = (outline.start_ns..outline.end_ns, first_opened..self.long_calls.len());
        let first_sequence = outline.first_sequence;
        self.pages.push(Page {
            time_ns,
            first_sequence,
            inherited,
            opened,
            operations,
            times,
            values,
            summary: OnceLock::new(),
        });
        Some(())
    }
}

fn exceptions(trace: &Trace, threads: &[ThreadCalls]) -> Option<Vec<Exception>> {
    let mut all: Vec<Exception> = Vec::new();
    let mut by_number = FxHashMap::default();
    for payload in payloads(trace, EXCEPTIONS) {
        let payload = payload?;
        let mut input = Reader(&payload);
        while !input.0.is_empty() {
            let (thread, time_ns): (usize, u64) = (input.number()?, input.number()?);
            let status = *ExceptionStatus::ALL.get(input.number::<usize>()?)?;
            let call = Some(CallRef { sequence: input.number()?, method: input.number()? });
            let call = call.filter(|call| call.sequence > 0);
            let mut details = Reader(input.blob()?);
            let key = (thread, details.number::<u64>()?);
            if status == ExceptionStatus::Incomplete {
                let names = &threads.get(thread)?.names;
                let type_name = names.type_(details.number().unwrap_or(u32::MAX)).name.clone();
                let message = Value::read(&mut details, names).and_then(Value::into_text);
                by_number.insert(key, all.len());
                all.push(Exception {
                    thread,
                    time_ns,
                    type_name,
                    message,
                    status,
                    thrown_in: call,
                    caught_in: None,
                });
            } else if let Some(&index) = by_number.get(&key) {
                all[index].status = status;
                if status == ExceptionStatus::Caught {
                    all[index].caught_in = call;
                }
            }
        }
    }
    all.sort_by_key(|exception| exception.time_ns);
    Some(all)
}
