//! Chrome's trace events, which Perfetto reads too: nested slices on each thread's track.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};
use tracesift_dotnet::{Calls, Step};
use tracesift_query::{Engine, FunctionId, Query, Record, Records, Selection, Shape, WaitPart, Weight};
use tracesift_trace::{Id, MetricKind, ThreadId};

/// One record on a track.
struct Stretch {
    record: Record,
    length_ns: u64,
    is_wait: bool,
}

/// A function on the stack of neighbouring records.
struct Slice {
    function: FunctionId,
    start_ns: u64,
    weight: u64,
}

struct Writer<'a> {
    engine: &'a Engine,
    out: &'a mut dyn Write,
    is_named: Vec<bool>,
    separator: &'static str,
}

/// Traced calls are written one by one. Otherwise each slice has its records' weight as an argument,
/// and waits stand beside the timer's samples under a category of their own.
pub fn chrome(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(br#"{"displayTimeUnit":"ms","traceEvents":["#)?;
    let trace = engine.trace();
    let mut writer = Writer { engine, out, is_named: vec![false; trace.threads.len()], separator: "\n" };
    let is_traced = matches!(query.selection.weight, Weight::Metric(id) if matches!(trace.metrics[id].kind, MetricKind::Nanoseconds | MetricKind::Count));
    if is_traced
        && tracesift_dotnet::has_calls(trace)
        && query.shape == Shape::default()
        && query.search.is_empty()
    {
        writer.calls(&query.selection)?;
    } else {
        writer.records(query)?;
    }
    writeln!(writer.out, "\n]}}")
}

impl Writer<'_> {
    fn calls(&mut self, selection: &Selection) -> io::Result<()> {
        let (chosen, range) = (self.engine.thread_mask(selection), &selection.time_ns);
        let calls = Calls::new(self.engine.trace()).map_err(io::Error::other)?;
        for thread in calls.threads.iter().filter(|thread| chosen[thread.id.index()]) {
            let mut written = Ok(());
            let walked = thread.walk(range.clone(), |call, _| {
                let (start_ns, end_ns) = (call.start_ns.max(range.start), call.end_ns.min(range.end));
                written = self.slice(
                    thread.id,
                    &thread.names.method(call.method).full_name(),
                    "call",
                    start_ns..end_ns,
                    None,
                );
                if written.is_ok() { Step::Into } else { Step::Stop }
            });
            written.and(walked.map_err(io::Error::other))?;
        }
        Ok(())
    }

    fn records(&mut self, query: &Query) -> io::Result<()> {
        let (records, interval_ns) = (self.engine.records(query), self.engine.interval_ns(query));
        let mut tracks: BTreeMap<ThreadId, Vec<Stretch>> = BTreeMap::new();
        let mut add = |records: &Records, is_wait: bool| {
            records.for_each(|record| {
                let length_ns = if is_wait { record.weight } else { interval_ns.unwrap_or(0) };
                tracks.entry(record.thread).or_default().push(Stretch { record, length_ns, is_wait });
            });
        };
        add(&records, matches!(query.selection.weight, Weight::Wait(_)));
        if interval_ns.is_some() {
            let selection = Selection { weight: Weight::Wait(WaitPart::Whole), ..query.selection.clone() };
            add(&self.engine.records(&Query { selection, ..query.clone() }), true);
        }
        tracks.into_iter().try_for_each(|(thread, mut stretches)| {
            stretches.sort_by_key(|stretch| (stretch.record.time_ns, stretch.is_wait));
            self.track(thread, &stretches, &records)
        })
    }

    fn track(&mut self, thread: ThreadId, stretches: &[Stretch], records: &Records) -> io::Result<()> {
        let mut open: Vec<Slice> = Vec::new();
        let stack_of = |stretch: &Stretch| {
            let mut stack: Vec<FunctionId> =
                records.sites(stretch.record.stack).map(|site| site.function).collect();
            stack.reverse();
            stack
        };
        for (index, stretch) in stretches.iter().enumerate() {
            let Record { time_ns, weight, .. } = stretch.record;
            let entered = stack_of(stretch).into_iter().skip(open.len());
            open.extend(entered.map(|function| Slice { function, start_ns: time_ns, weight: 0 }));
            open.iter_mut().for_each(|slice| slice.weight = slice.weight.saturating_add(weight));

            let next = stretches.get(index + 1);
            let end_ns = time_ns
                .saturating_add(stretch.length_ns)
                .min(next.map_or(u64::MAX, |next| next.record.time_ns));
            // A timer is never exact, so samples go on a slice across half an interval of slack.
            let follows = |next: &&Stretch| {
                !stretch.is_wait && !next.is_wait && next.record.time_ns - end_ns <= stretch.length_ns / 2
            };
            let next = next.filter(follows);
            let kept = next.map_or(0, |next| {
                stack_of(next).iter().zip(&open).take_while(|(id, slice)| **id == slice.function).count()
            });
            let category = if stretch.is_wait { "wait" } else { "cpu" };
            for Slice { function, start_ns, weight } in open.drain(kept..) {
                self.slice(
                    thread,
                    self.engine.functions().name(function),
                    category,
                    start_ns..end_ns,
                    Some(weight),
                )?;
            }
        }
        Ok(())
    }

    fn slice(
        &mut self,
        thread: ThreadId,
        name: &str,
        category: &str,
        time_ns: std::ops::Range<u64>,
        weight: Option<u64>,
    ) -> io::Result<()> {
        let row = &self.engine.trace().threads[thread];
        let process = &self.engine.trace().processes[row.process];
        let (pid, tid) = (process.pid, row.tid);
        if !std::mem::replace(&mut self.is_named[thread.index()], true) {
            for (what, name) in
                [("process_name", &process.name), ("thread_name", &self.engine.thread_label(thread))]
            {
                self.event(format_args!(
                    "{}",
                    json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } })
                ))?;
            }
        }
        let [start, length] =
            [time_ns.start, time_ns.end.saturating_sub(time_ns.start)].map(|time_ns| time_ns as f64 / 1e3);
        let (name, arguments) = (
            Value::from(name),
            weight.map(|weight| format!(r#","args":{{"weight":{weight}}}"#)).unwrap_or_default(),
        );
        self.event(format_args!(r#"{{"ph":"X","name":{name},"cat":"{category}","pid":{pid},"tid":{tid},"ts":{start},"dur":{length}{arguments}}}"#))
    }

    fn event(&mut self, event: std::fmt::Arguments) -> io::Result<()> {
        write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))
    }
}
