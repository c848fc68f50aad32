use std::collections::BTreeMap;
use std::io::Cursor;

use tracesift_etl::{
    Converter, Emulation, Events, Reader, Record, Records, Request, read_totals, read_trace,
};
use tracesift_trace::{Builder, FrameId, ModuleId, StackId, ThreadId, Trace};

pub fn reader(file: &[u8]) -> Reader {
    Reader::new(file.to_vec()).unwrap()
}

pub fn trace(file: &[u8]) -> Trace {
    read_trace(&reader(file), Events::All).unwrap()
}

/// Checks that the shortcuts for a whole file change nothing, with and without events.
pub fn assert_converts_as_one_by_one(file: &[u8]) {
    for events in [Events::None, Events::All] {
        let source = reader(file);
        let (mut builder, mut converter) = (Builder::default(), Converter::new(source.header(), events));
        let mut records = 0;
        let push = |record: &Record<'_>| {
            converter.push(record, &mut builder);
            records += 1;
        };
        source.for_each(push).unwrap();
        converter.finish(source.header(), &mut builder);
        builder.trace.info.source_records = Some(records);
        builder.trace.settle();
        assert!(builder.trace == read_trace(&source, events).unwrap(), "{events:?}");
    }
}

/// Checks that summing changes no total, and returns how many rows it spared.
pub fn assert_same_totals(file: &[u8]) -> usize {
    let totals = |trace: &Trace| {
        let mut sums = BTreeMap::new();
        for sample in &trace.samples {
            let place = (pid_of(trace, sample.thread), trace.threads[sample.thread].tid, sample.cpu);
            *sums.entry((place, sample.stack)).or_insert(0) += sample.weight;
        }
        let mut texts = BTreeMap::new();
        for ((place, stack), weight) in sums {
            *texts.entry((place, stack_text(trace, stack))).or_insert(0) += weight;
        }
        (texts, trace.info.clone(), trace.waits.len(), trace.file_io.len(), trace.frames.len())
    };
    let (whole, summed) =
        (read_trace(&reader(file), Events::None).unwrap(), read_totals(&reader(file), None).unwrap());
    assert!(totals(&summed) == totals(&whole));
    whole.samples.len() - summed.samples.len()
}

/// Every record after the header's.
pub fn records(file: &[u8]) -> Records {
    let mut records = Records::default();
    reader(file)
        .for_each(|record| {
            if record.hook() != Some(0) {
                records.push(record);
            }
        })
        .unwrap();
    records
}

pub fn filter(file: &[u8], request: &Request, compressed: bool) -> Vec<u8> {
    let mut out = Cursor::new(Vec::new());
    Emulation::new(reader(file), request).unwrap().write_etl(&mut out, compressed).unwrap();
    out.into_inner()
}

pub fn pid_of(trace: &Trace, thread: ThreadId) -> u32 {
    trace.processes[trace.threads[thread].process].pid
}

pub fn frame_name(trace: &Trace, id: FrameId) -> String {
    let frame = trace.frames[id];
    match trace.symbols.of(id).first() {
        Some(location) => trace.strings[trace.symbols.functions[location.function].name].clone(),
        None if frame.module == ModuleId::TRUNCATED => "[truncated]".to_owned(),
        None => format!("{}+{:x}", trace.modules[frame.module].name(), frame.address),
    }
}

/// Outermost frame first.
pub fn stack_text(trace: &Trace, stack: StackId) -> String {
    let mut names: Vec<_> = trace.stacks.frames(stack).map(|frame| frame_name(trace, frame)).collect();
    names.reverse();
    names.join(";")
}

/// The samples, the waits and the file operations of a process, each summed by what describes it.
pub fn profile(trace: &Trace, pid: u32) -> BTreeMap<String, u64> {
    let samples =
        trace.samples.iter().map(|sample| (sample.thread, "cpu", sample.stack, sample.weight.into()));
    let waits = trace.waits.iter().map(|wait| (wait.thread, "wait", wait.stack, wait.duration_ns()));
    let mut by_stack = BTreeMap::new();
    for (_, kind, stack, weight) in samples.chain(waits).filter(|row| pid_of(trace, row.0) == pid) {
        *by_stack.entry((kind, stack)).or_insert(0) += weight;
    }
    let stacks = by_stack
        .into_iter()
        .map(|((kind, stack), weight)| (format!("{kind} {}", stack_text(trace, stack)), weight));
    let io = trace.file_io.iter().filter(|io| pid_of(trace, io.thread) == pid);
    let io = io.map(|io| (format!("{:?} {}", io.operation, trace.strings[io.path]), io.bytes));
    let mut sums = BTreeMap::new();
    stacks.chain(io).for_each(|(text, weight)| *sums.entry(text).or_insert(0) += weight);
    sums
}

/// Whether the text occurs in the file, in UTF-16 or in bytes, in any letter case.
pub fn mentions(file: &[u8], text: &str) -> bool {
    let letters: Vec<u8> = file.iter().filter(|&&byte| byte != 0).map(u8::to_ascii_lowercase).collect();
    String::from_utf8_lossy(&letters).contains(&text.to_lowercase())
}
