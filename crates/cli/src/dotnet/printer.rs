//! Prints calls as text or as JSON lines.

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use serde::Serialize;
use tracesift_dotnet::analysis::{CallText, ValueFilter};
use tracesift_dotnet::{Argument, Call, Names, Outcome, Value};

use crate::terminal::{Output, style, units};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct PrintOptions {
    /// Leave namespaces out
    #[arg(long)]
    pub exclude_namespace: bool,
    /// Put the module in front of each method
    #[arg(long)]
    include_module: bool,
    /// Put each call's number in its thread in front of it
    #[arg(long)]
    include_sequence: bool,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

/// A call, and what is needed to print it.
pub struct Line<'a> {
    pub pid: u32,
    pub tid: u32,
    pub names: &'a Names,
    pub call: &'a Call<'a>,
    /// False for a caller that is shown only as context.
    pub is_match: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    pid: u32,
    tid: u32,
    sequence: u64,
    depth: u32,
    name: String,
    module: &'a str,
    kind: &'static str,
    time_s: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    args: &'a [Argument<'a>],
    r#return: &'a Option<Value<'a>>,
    return_type: &'a str,
    matched: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched_at: Option<String>,
}

pub struct Printer<'a> {
    pub output: Output,
    pub options: &'a PrintOptions,
    pub wanted: &'a ValueFilter,
    /// False for calls that are only beginning.
    pub has_ends: bool,
    pub has_times: bool,
}

impl Printer<'_> {
    /// `prefix` and `name_style` are for text.
    pub fn print(&mut self, line: &Line, prefix: &str, name_style: Style) -> Result<()> {
        let &Line { pid, tid, names, call, is_match } = line;
        let (method, values) = (names.method(call.method), call.values(names));
        let found = (is_match && !self.wanted.is_empty()).then(|| self.wanted.find(&values)).flatten();
        if self.options.json {
            let row = Row {
                pid,
                tid,
                sequence: call.sequence,
                depth: call.depth,
                name: if self.options.exclude_namespace { method.short_name() } else { method.full_name() },
                module: method.module_name(),
                kind: method.kind.name(),
                time_s: call.start_ns as f64 / 1e9,
                duration_ns: self.has_ends.then(|| call.duration_ns()),
                outcome: self.has_ends.then(|| call.outcome.name()),
                args: &values.arguments,
                r#return: &values.result,
                return_type: &method.return_type,
                matched: is_match,
                matched_at: found.map(|(way, _)| way),
            };
            serde_json::to_writer(&mut self.output, &row)?;
            return Ok(self.output.write_all(b"\n")?);
        }
        let outcome = if self.has_ends { call.outcome } else { Outcome::Returned };
        let text = CallText::with_namespaces(method, &values, outcome, !self.options.exclude_namespace);
        let output = &mut self.output;
        output.styled(style::FAINT, prefix)?;
        if self.options.include_sequence {
            output.styled(style::FAINT, &format!("#{} ", call.sequence))?;
        }
        output.styled(style::PLAIN, &text.before)?;
        if self.options.include_module {
            output.styled(style::FAINT, &format!("{}!", method.module_name()))?;
        }
        output.styled(name_style, &text.name)?;
        output.styled(style::PLAIN, &text.after)?;
        if self.has_times {
            output.styled(style::FAINT, &format!("  {}", units::duration(call.duration_ns())))?;
        }
        if let Some((way, value)) = found.filter(|(way, _)| way.contains(['.', '['])) {
            output.styled(style::WARNING, &format!("  {way} = {value:.4}"))?;
        }
        Ok(output.write_all(b"\n")?)
    }
}
