//! `tracesift events`

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use tracesift_query::{Engine, EventFilter, EventKind, FieldText, FieldsJson, units};
use tracesift_trace::{Event, EventPatterns};

use super::filters::Filters;
use super::input::{Detail, Input};
use super::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::{Output, style};

pub const EXAMPLES: &str = "\
Examples:
  tracesift events app.sift --name 'sys_enter_open*' --stacks
  tracesift events customer.etl --provider Microsoft-Windows-DotNETRuntime --from 2 --to 3
  tracesift events app.sift --search /etc/passwd --json";

#[derive(clap::Args)]
pub struct Options {
    /// A trace of any supported kind; several are read as one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only this provider, by name or GUID; * stands for any text; may be repeated
    #[arg(long, value_name = "PROVIDER")]
    provider: Vec<String>,
    /// Only events with this name; * stands for any text; may be repeated
    #[arg(long, value_name = "NAME")]
    name: Vec<String>,
    /// Only events with this text in their name or fields
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Print each event's stack below it
    #[arg(long)]
    stacks: bool,
    /// Stop after this many events
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Print one JSON object a line, with its stack
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    symbols: SymbolOptions,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Serialize)]
struct EventJson<'a> {
    time_s: f64,
    pid: u32,
    tid: u32,
    provider: &'a str,
    name: &'a str,
    fields: FieldsJson<'a>,
    /// Innermost first.
    stack: Vec<&'a str>,
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        let patterns = EventPatterns { providers: self.provider, names: self.name };
        let input = Input::open(&self.files, &self.symbols, Detail::Listing(&patterns))?;
        let engine = &input.engine;
        let all_kinds = &engine.census().event_kinds;
        let is_wanted = |kind: &EventKind| patterns.allow(&kind.provider, &kind.provider_guid, &kind.name);
        let kinds: Vec<usize> = (0..all_kinds.len()).filter(|&kind| is_wanted(&all_kinds[kind])).collect();
        let filter = EventFilter {
            selection: self.filters.selection(engine, &input.name)?,
            kinds: Some(kinds),
            search: self.search.clone().unwrap_or_default(),
        };
        let mut output = Output::stdout();
        let mut events = engine.events(&filter).take(self.limit.unwrap_or(usize::MAX)).peekable();
        match events.peek() {
            None if all_kinds.is_empty() && patterns.providers.is_empty() && patterns.names.is_empty() => {
                notes::print_note("The trace has no events. Record some with --enable.")?
            }
            None => notes::print_note(
                "No event passes the filters. `tracesift info --all` lists the kinds that there are.",
            )?,
            Some(_) if self.json => {}
            Some(_) => output
                .line(style::HEADING, &format!("{:>12} {:>7} {:>7}  Event", "Time (s)", "Pid", "Tid"))?,
        }
        let mut text = String::new();
        for index in events {
            let event = &engine.trace().events.rows[index];
            let event_json = to_json(engine, event, self.json || self.stacks);
            if self.json {
                serde_json::to_writer(&mut output, &event_json)?;
                writeln!(output)?;
            } else {
                write_text(&mut output, &event_json, &mut text)?;
            }
        }
        output.flush()?;
        Ok(notes::print_gaps(&engine.recording_gaps())?)
    }
}

fn to_json<'a>(engine: &'a Engine, event: &'a Event, with_stack: bool) -> EventJson<'a> {
    let trace = engine.trace();
    let (thread, kind) = (&trace.threads[event.thread], &trace.event_types[event.kind]);
    let stack = || {
        let functions = engine.functions();
        functions.stack(&trace.stacks, event.stack).map(|site| functions.name(site.function)).collect()
    };
    EventJson {
        time_s: units::seconds(event.time_ns),
        pid: trace.processes[thread.process].pid,
        tid: thread.tid,
        provider: &kind.provider,
        name: &kind.name,
        fields: FieldsJson(trace, event),
        stack: if with_stack { stack() } else { Vec::new() },
    }
}

/// `text` is room to work in.
fn write_text(output: &mut Output, event: &EventJson, text: &mut String) -> io::Result<()> {
    let EventJson { time_s, pid, tid, provider, name, fields, stack } = event;
    write!(output, "{time_s:>12.6} {pid:>7} {tid:>7}  ")?;
    text.clear();
    text.extend([provider, "/", name]);
    output.styled(style::ACCENT, text)?;
    text.clear();
    write!(text, "  {}", FieldText(fields.0, fields.1)).map_err(io::Error::other)?;
    output.line(style::PLAIN, text.trim_end())?;
    stack.iter().try_for_each(|function| output.line(style::FAINT, &format!("{:32}{function}", "")))
}
