//! Chrome's trace events, which Perfetto reads too: nested slices on each thread's track.

use std::io::{self, BufWriter, Write};

use rustc_hash::FxHashMap;
use serde_json::json;
use tracesift_dotnet::{Calls, Step};
use tracesift_query::{Detail, Engine, Query, Selection, Shape, Slice, Weight};
use tracesift_trace::{Id, MetricKind, ThreadId};

struct Writer<'a> {
    engine: &'a Engine,
    out: BufWriter<&'a mut dyn Write>,
    is_named: Vec<bool>,
    separator: &'static str,
}

/// Traced calls are written one by one. Otherwise each slice has its records' weight as an argument,
/// and waits stand beside the timer's samples under a category of their own.
pub fn chrome(engine: &Engine, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(br#"{"displayTimeUnit":"ms","traceEvents":["#)?;
    let (trace, out) = (engine.trace(), BufWriter::with_capacity(1 << 16, out as &mut dyn Write));
    let mut writer = Writer { engine, out, is_named: vec![false; trace.threads.len()], separator: "\n" };
    let is_traced = matches!(query.selection.weight, Weight::Metric(id) if matches!(trace.metrics[id].kind, MetricKind::Nanoseconds | MetricKind::Count));
    if is_traced
        && tracesift_dotnet::has_calls(trace)
        && query.shape == Shape::default()
        && query.search.is_empty()
    {
        writer.calls(&query.selection)?;
    } else {
        engine.slices(query, Detail::Exact, |thread, Slice { function, time_ns, weight, is_wait, .. }| {
            let category = if is_wait { "wait" } else { "cpu" };
            writer.slice(thread, engine.functions().name(function), category, time_ns, Some(weight))
        })?;
    }
    writeln!(writer.out, "\n]}}")?;
    writer.out.flush()
}

impl Writer<'_> {
    fn calls(&mut self, selection: &Selection) -> io::Result<()> {
        let (chosen, range) = (self.engine.thread_mask(selection), &selection.time_ns);
        let calls = Calls::new(self.engine.trace()).map_err(io::Error::other)?;
        for thread in calls.threads.iter().filter(|thread| chosen[thread.id.index()]) {
            let (mut written, mut names) = (Ok(()), FxHashMap::default());
            let walked = thread.walk(range.clone(), |call, _| {
                let (start_ns, end_ns) = (call.start_ns.max(range.start), call.end_ns.min(range.end));
                written = self.slice(
                    thread.id,
                    names.entry(call.method).or_insert_with(|| thread.names.method(call.method).full_name()),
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
        // Microseconds to three places, which integers give sooner than floats.
        let [(start, start_rest), (length, length_rest)] =
            [time_ns.start, time_ns.end.saturating_sub(time_ns.start)]
                .map(|time_ns| (time_ns / 1000, time_ns % 1000));
        self.event(format_args!(
            r#"{{"ph":"X","cat":"{category}","pid":{pid},"tid":{tid},"ts":{start}.{start_rest:03},"dur":{length}.{length_rest:03},"name":"#
        ))?;
        serde_json::to_writer(&mut self.out, name)?;
        match weight {
            Some(weight) => write!(self.out, r#","args":{{"weight":{weight}}}}}"#),
            None => self.out.write_all(b"}"),
        }
    }

    fn event(&mut self, event: std::fmt::Arguments) -> io::Result<()> {
        write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))
    }
}
