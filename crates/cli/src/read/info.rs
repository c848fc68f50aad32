//! `tracesift info`

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;
use tracesift_query::{Engine, EventFilter, Selection, Weight, names, units};
use tracesift_trace::{Id, MetricKind, Process};

use super::filters::Filters;
use super::input::{Detail, Input};
use super::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::{Cell, Column, Output, Table, print_json, style};

pub const EXAMPLES: &str = "\
Examples:
  tracesift info app.sift
  tracesift info customer.etl --json";

const MOST_LISTED: usize = 15;

#[derive(clap::Args)]
pub struct Options {
    /// A trace of any supported kind; several are read as one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// List every process and kind of event, not only the busiest; needed to list an .etl's events
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    symbols: SymbolOptions,
    #[command(flatten)]
    filters: Filters,
}

/// What the filters keep.
struct Contents<'a> {
    samples: u64,
    /// With their samples, the busiest first.
    processes: Vec<(&'a Process, u64)>,
    /// Indexes of kinds with their counts, the most frequent first.
    events: Vec<(usize, u64)>,
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        let input = Input::open(
            &self.files,
            &self.symbols,
            if self.all { Detail::Everything } else { self.filters.detail() },
        )?;
        let (engine, selection) = (&input.engine, self.filters.selection(&input.engine, &input.name)?);
        let contents = Contents::of(engine, &selection);
        if self.json {
            return print_json(&to_json(engine, &selection, &contents));
        }
        print_text(engine, &contents, if self.all { usize::MAX } else { MOST_LISTED })?;
        Ok(notes::print_gaps(&engine.gaps(&selection))?)
    }
}

impl<'a> Contents<'a> {
    fn of(engine: &'a Engine, selection: &Selection) -> Self {
        let (trace, census) = (engine.trace(), engine.census());
        let mut by_thread = vec![0; trace.threads.len()];
        for (id, metric) in trace.metrics.iter() {
            if matches!(metric.kind, MetricKind::Timer | MetricKind::Sampled) {
                let selection = Selection { weight: Weight::Metric(id), ..selection.clone() };
                engine.for_each_record(&selection, |_, thread, _, weight| {
                    by_thread[thread.index()] += metric.kind.samples(weight)
                });
            }
        }
        let mut by_process = vec![selection.threads.is_none().then_some(0); trace.processes.len()];
        for ((thread, samples), chosen) in
            trace.threads.rows().iter().zip(&by_thread).zip(engine.thread_mask(selection))
        {
            if chosen {
                *by_process[thread.process.index()].get_or_insert(0) += samples;
            }
        }
        let processes = trace.processes.rows().iter().zip(by_process);
        let mut processes: Vec<_> =
            processes.filter_map(|(process, samples)| Some((process, samples?))).collect();
        processes.sort_by_key(|&(_, samples)| Reverse(samples));

        let mut events: Vec<(usize, u64)> = (0..census.event_kinds.len()).map(|kind| (kind, 0)).collect();
        for index in engine.events(&EventFilter { selection: selection.clone(), ..EventFilter::default() }) {
            events[census.kind_of_type[trace.events.rows[index].kind.index()]].1 += 1;
        }
        events.retain(|&(_, count)| count > 0);
        events.sort_by_key(|&(_, count)| Reverse(count));
        Self { samples: by_thread.iter().sum(), processes, events }
    }
}

fn to_json(engine: &Engine, selection: &Selection, contents: &Contents) -> serde_json::Value {
    let (trace, census) = (engine.trace(), engine.census());
    let info = &trace.info;
    let process = |&(process, samples): &(&Process, u64)| {
        json!({
            "pid": process.pid,
            "name": process.name,
            "samples": samples,
            "parent_pid": process.parent_pid,
            "command_line": process.command_line,
        })
    };
    let kind = |&(kind, count): &(usize, u64)| {
        let kind = &census.event_kinds[kind];
        json!({ "provider": kind.provider, "name": kind.name, "count": count })
    };
    let unnamed =
        trace.frames.iter().skip(1).filter(|&(frame, _)| names::named_location(trace, frame).is_none());
    json!({
        "source": info.source,
        "command": info.command,
        "host": info.host,
        "os": info.os,
        "architecture": info.architecture,
        "cpus": info.cpus,
        "started_unix_ns": info.started_unix_ns,
        "duration_s": units::seconds(info.duration_ns.saturating_sub(info.kept_from_ns)),
        "kept_from_s": units::seconds(info.kept_from_ns),
        "sample_interval_ns": info.sample_interval_ns,
        "complete": trace.complete,
        "events": info.source_records.unwrap_or_else(|| contents.events.iter().map(|&(_, count)| count).sum()),
        "samples": contents.samples,
        "waits": trace.waits.len(),
        "threads": trace.threads.len(),
        "lost_events": trace.lost_events(),
        "truncated_stacks": engine.truncated_samples(selection),
        "unnamed_frames": unnamed.count(),
        "processes": contents.processes.iter().map(process).collect::<Vec<_>>(),
        "event_kinds": contents.events.iter().map(kind).collect::<Vec<_>>(),
        "weights": census.weights.iter().map(|choice| &choice.name).collect::<Vec<_>>(),
        "warnings": engine.gaps(selection),
    })
}

fn print_text(engine: &Engine, contents: &Contents, most: usize) -> io::Result<()> {
    let mut output = Output::stdout();
    let census = engine.census();
    let mut facts = Table::new([Column::text(""), Column::text("")]);
    for (name, mut value) in engine.facts() {
        if name == "Samples" && contents.samples != census.samples {
            value = format!("{} of {value}", units::count(contents.samples));
        }
        facts.row([Cell::styled(style::HEADING, name), value.into()]);
    }
    facts.write(&mut output)?;

    let numbers = ["Samples", "%", "Pid"].map(Column::number);
    let mut processes = Table::new(numbers.into_iter().chain(["Process", "Command line"].map(Column::text)));
    for &(process, samples) in contents.processes.iter().take(most) {
        let numbers =
            [units::count(samples), units::percent(samples, contents.samples), process.pid.to_string()];
        let texts = [Cell::from(&process.name), Cell::styled(style::FAINT, &process.command_line)];
        processes.row(numbers.map(Cell::from).into_iter().chain(texts));
    }
    let mut events = Table::new([Column::number("Events"), Column::text("Provider"), Column::text("Name")]);
    for &(kind, count) in contents.events.iter().take(most) {
        let kind = &census.event_kinds[kind];
        events.row([&units::count(count), &kind.provider, &kind.name]);
    }
    for (table, rows) in [(processes, contents.processes.len()), (events, contents.events.len())] {
        if rows > 0 {
            writeln!(output)?;
            table.write(&mut output)?;
        }
        if rows > most {
            output.line(
                style::FAINT,
                &format!("and {} more, which --all lists", units::count((rows - most) as u64)),
            )?;
        }
    }
    output.flush()
}
