//! `dotnet exceptions`.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use tracesift_dotnet::CallRef;
use tracesift_dotnet::analysis::Patterns;

use super::input::Input;
use crate::terminal::{Output, print_json, style};

pub const EXAMPLES: &str = "\
Examples:
  tracesift dotnet exceptions calls.sift
  tracesift dotnet exceptions --type '*IO*' --json";

#[derive(clap::Args)]
pub struct Options {
    /// Only exceptions of this type, with * and ?
    #[arg(long = "type", value_name = "PATTERN", value_delimiter = ',')]
    type_name: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Serialize)]
struct Row<'a> {
    r#type: &'a str,
    message: Option<&'a str>,
    thrown_in: Option<String>,
    caught_in: Option<String>,
    status: &'static str,
    /// Counts the trace's exceptions from 1.
    sequence: usize,
    time_s: f64,
    pid: u32,
    tid: u32,
    thrown_in_sequence: Option<u64>,
    caught_in_sequence: Option<u64>,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let opened = self.input.open()?;
        let (types, threads) =
            (Patterns::new(&self.type_name), HashSet::<&usize>::from_iter(&opened.scope.threads));
        let wanted = opened.calls.exceptions.iter().zip(1..).filter(|(exception, _)| {
            threads.contains(&exception.thread)
                && opened.scope.range_ns.contains(&exception.time_ns)
                && (types.is_empty() || types.hit_type(&exception.type_name))
        });
        let rows = wanted.map(|(exception, sequence)| {
            let thread = &opened.calls.threads[exception.thread];
            let name = |call: CallRef| thread.names.method(call.method).full_name();
            Row {
                r#type: &exception.type_name,
                message: exception.message.as_deref(),
                thrown_in: exception.thrown_in.map(name),
                caught_in: exception.caught_in.map(name),
                status: exception.status.name(),
                sequence,
                time_s: exception.time_ns as f64 / 1e9,
                pid: thread.pid,
                tid: thread.tid,
                thrown_in_sequence: exception.thrown_in.map(|call| call.sequence),
                caught_in_sequence: exception.caught_in.map(|call| call.sequence),
            }
        });
        let rows: Vec<Row> = rows.collect();
        if self.json {
            return print_json(&HashMap::from([("exceptions", rows)]));
        }
        if rows.is_empty() {
            eprintln!("No exceptions");
        }
        let mut output = Output::stdout();
        rows.iter().try_for_each(|row| print(row, &mut output))?;
        Ok(output.flush()?)
    }
}

fn print(row: &Row, output: &mut Output) -> std::io::Result<()> {
    output.styled(style::HEADING, row.r#type)?;
    output.line(style::PLAIN, &row.message.map(|message| format!(": {message}")).unwrap_or_default())?;
    output.line(style::FAINT, &format!("  {} in thread {}, at {:.6} s", row.status, row.tid, row.time_s))?;
    let places = [
        ("thrown", &row.thrown_in, row.thrown_in_sequence),
        ("caught", &row.caught_in, row.caught_in_sequence),
    ];
    for (verb, name, sequence) in places {
        if let Some((name, sequence)) = name.as_ref().zip(sequence) {
            output.line(style::PLAIN, &format!("  {verb} in {name} (#{sequence})"))?;
        }
    }
    Ok(())
}
