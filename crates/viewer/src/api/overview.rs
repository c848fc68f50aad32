//! What the page needs once: the tracks, the weights and the summary.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::{Value, json};
use tracesift_query::units::seconds;
use tracesift_query::{Engine, Selection, Unit, Weight};
use tracesift_trace::{Id, Loss, Trace};

use super::Api;

/// Losses nearer to each other than this part of the trace are marked as one.
const LOSS_MARKS: u64 = 2000;
const LONGEST_COMMAND: usize = 200;

#[derive(Serialize)]
struct ProcessTrack<'a> {
    id: u32,
    pid: u32,
    name: &'a str,
    /// Its start, which tells apart the many processes of one program.
    command: String,
    samples: u64,
    threads: Vec<ThreadTrack<'a>>,
}

#[derive(Serialize)]
struct ThreadTrack<'a> {
    id: u32,
    tid: u32,
    name: &'a str,
    samples: u64,
    life_s: [f64; 2],
}

impl Api {
    pub(super) fn overview(&self, selection: &Selection, chosen: &[bool]) -> Result<Value, String> {
        let engine = &self.engine;
        let (trace, census) = (engine.trace(), engine.census());
        let weights = census
            .weights
            .iter()
            .map(|choice| json!({ "id": choice.name, "label": choice.label, "unit": choice.unit }));
        let kinds = census.event_kinds.iter().enumerate();
        let kinds = kinds.map(|(id, kind)| json!({ "id": id, "name": kind.full_name(), "short": kind.name, "count": kind.count }));
        Ok(json!({
            "title": self.title,
            "start_s": seconds(trace.info.kept_from_ns.max(selection.time_ns.start)),
            "end_s": seconds(trace.info.duration_ns.saturating_add(1).min(selection.time_ns.end)),
            "facts": engine.facts(),
            "gaps": engine.gaps(selection),
            "losses": losses(trace),
            "weights": weights.collect::<Value>(),
            "processes": processes(engine, chosen),
            "event_kinds": kinds.collect::<Value>(),
            "counter_tracks": counter_tracks(engine),
            "call_threads": self.call_threads()?,
            "has_baseline": self.baseline.is_some(),
            "is_fixed": false,
            "has_order": self.has_order(),
            "has_lines": trace.frames.iter().any(|(frame, _)| trace.symbols.of(frame).iter().any(|at| at.line > 0)),
            "has_waits": !trace.waits.is_empty(),
            "has_files": !trace.file_io.is_empty(),
        }))
    }
}

/// Only those with something to show, the busiest first. Without samples, other records tell which that is.
fn processes<'a>(engine: &'a Engine, chosen: &[bool]) -> Vec<ProcessTrack<'a>> {
    let (trace, census) = (engine.trace(), engine.census());
    let mut by_thread = census.samples_by_thread.clone();
    if census.samples == 0 {
        let everything = Selection { weight: census.weights[0].weight, ..Selection::default() };
        engine.for_each_record(&everything, |_, thread, _, _| by_thread[thread.index()] += 1);
    }
    let mut processes: Vec<ProcessTrack> = (trace.processes.iter())
        .map(|(id, process)| {
            let name = if process.name.is_empty() { "Process" } else { &process.name };
            let command = process.command_line.chars().take(LONGEST_COMMAND).collect();
            ProcessTrack { id: id.0, pid: process.pid, name, command, samples: 0, threads: Vec::new() }
        })
        .collect();
    for (id, thread) in
        trace.threads.iter().filter(|(id, _)| census.is_active[id.index()] && chosen[id.index()])
    {
        let (process, samples) = (&mut processes[thread.process.index()], by_thread[id.index()]);
        process.samples += samples;
        let life_s =
            [thread.start_ns.max(trace.info.kept_from_ns), thread.end_ns.unwrap_or(trace.info.duration_ns)]
                .map(seconds);
        process.threads.push(ThreadTrack { id: id.0, tid: thread.tid, name: &thread.name, samples, life_s });
    }
    processes.retain(|process| !process.threads.is_empty());
    // The idle process takes the samples of CPUs that did nothing.
    processes.sort_by_key(|process| (process.pid == 0, Reverse(process.samples)));
    for process in &mut processes {
        process.threads.sort_by_key(|thread| Reverse(thread.samples));
    }
    processes
}

fn counter_tracks(engine: &Engine) -> Vec<Value> {
    let census = engine.census();
    let counters = census.counters.iter().enumerate().map(|(index, &metric)| {
        let (label, unit) = (&engine.trace().metrics[metric].name, engine.unit(Weight::Metric(metric)));
        json!({ "id": format!("c{index}"), "label": label, "unit": unit })
    });
    let cpi =
        census.cpi.map(|_| json!({ "id": "cpi", "label": "Cycles per instruction", "unit": Unit::Ratio }));
    counters.chain(cpi).collect()
}

fn losses(trace: &Trace) -> Vec<Value> {
    let mut marks: Vec<Loss> = Vec::new();
    for loss in &trace.losses {
        match marks.last_mut() {
            Some(last)
                if loss.start_ns.saturating_sub(last.end_ns) <= trace.info.duration_ns / LOSS_MARKS =>
            {
                last.end_ns = last.end_ns.max(loss.end_ns);
                last.count = last.count.saturating_add(loss.count);
            }
            _ => marks.push(*loss),
        }
    }
    marks.iter().map(|mark| json!({ "from_s": seconds(mark.start_ns), "to_s": seconds(mark.end_ns), "count": mark.count })).collect()
}
