//! Turns a whole file into a trace.

use std::io::Read;

use tracesift_etl::Fields;
use tracesift_trace::{Builder, Event, ProcessId, Sample, StackId, Trace};

use super::blocks::{self, Header};
use super::{Item, NettraceError, Role, methods, stream};

pub fn read(mut input: impl Read, with_events: bool) -> Result<Trace, NettraceError> {
    let mut file = Vec::new();
    input.read_to_end(&mut file)?;
    let (header, blocks) = blocks::open(&file)?;
    let mut builder = Builder::default();
    let mut methods = methods::Methods::default();
    stream::walk(header, blocks.clone(), |item| methods.observe(&item));
    methods.map(&mut builder);
    let outcome = stream::walk(header, blocks, |item| add(item, with_events, &mut builder));

    let trace = &mut builder.trace;
    methods.name_frames(trace);
    trace.losses = outcome.losses;
    trace.complete = outcome.has_end && outcome.skipped_bytes == 0;
    let info = &mut trace.info;
    "EventPipe".clone_into(&mut info.source);
    (info.cpus, info.source_records) = (header.processors, Some(outcome.events));
    info.started_unix_ns = started_unix_ns(&header).unwrap_or(0);
    if !trace.samples.is_empty() {
        info.sample_interval_ns = header.sample_interval_ns.into();
        info.notice(
            "EventPipe samples every managed thread, also while it waits, so the samples are not CPU time.",
            "",
        );
    }
    if !trace.complete {
        let state = if outcome.has_end {
            "damaged"
        } else {
            "cut short, perhaps before the rundown that names its methods"
        };
        info.notice(
            format!("The .nettrace file is {state}: {} bytes of events were skipped.", outcome.skipped_bytes),
            "Copy the file again.",
        );
    }
    Ok(builder.finish(outcome.last_ns))
}

fn add(item: Item<'_, '_>, with_events: bool, builder: &mut Builder) {
    let Item { time_ns, cpu, thread: &stream::Thread { pid, tid, ref name }, metadata, stack, payload } =
        item;
    let process = builder.process(pid);
    if metadata.role == Role::ProcessInfo {
        describe_process(payload, process, &mut builder.trace);
    }
    if metadata.role != Role::Sample && !with_events {
        return;
    }
    let thread = builder.thread(time_ns, pid, tid);
    builder.thread_named(thread, name);
    let stack = stack.map_or(StackId::EMPTY, |stack| stack.resolve(time_ns, process, builder));
    if metadata.role == Role::Sample {
        builder.trace.samples.push(Sample::cpu(time_ns, thread, cpu, stack));
    } else {
        metadata
            .schema
            .add_event(payload, &mut builder.trace, |kind| Event::new(time_ns, thread, cpu, kind, stack));
    }
}

fn describe_process(mut payload: Fields<'_>, process: ProcessId, trace: &mut Trace) {
    let row = trace.processes.edit(process);
    row.command_line = payload.wide().text();
    row.name = tracesift_etl::decode::program_name(&row.command_line).to_owned();
    (trace.info.os, trace.info.architecture) = (payload.wide().text(), payload.wide().text());
}

fn started_unix_ns(header: &Header) -> Option<i64> {
    let [year, month, _, day, hour, minute, second, milli] = header.started;
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|part| part as i8);
    let date = jiff::civil::DateTime::new(year as i16, month, day, hour, minute, second, 0).ok()?;
    let seconds = jiff::tz::Offset::UTC.to_timestamp(date).ok()?.as_second();
    seconds.checked_mul(1_000_000_000)?.checked_add(i64::from(milli) * 1_000_000)
}
