//! `dotnet show`.

use std::io::Write;

use anyhow::Result;
use tracesift_dotnet::ThreadCalls;
use tracesift_dotnet::analysis::{Patterns, Role, Selected, Selection};

use super::input::{Input, Opened, SelectOptions};
use crate::dotnet::printer::{Line, PrintOptions, Printer};
use crate::terminal::{Output, style};

const DEFAULT_LEVELS: u32 = 10;
/// Deeper calls are marked with their level instead, or deep recursion would print mostly spaces.
const MAX_INDENT: u32 = 60;

pub const EXAMPLES: &str = "\
Examples:
  tracesift dotnet show calls.sift --simple
  tracesift dotnet show --called-from Checkout --highlight '*Price*'
  tracesift dotnet show --string-value '*alice*'";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    print: PrintOptions,
    /// How many levels to show [default: 10, or all with a filter]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// Show all levels
    #[arg(long, conflicts_with = "depth")]
    unlimited: bool,
    /// Mark the calls whose method or type has this name
    #[arg(long, alias = "highlight-method", value_name = "PATTERN", value_delimiter = ',')]
    highlight: Vec<String>,
    /// The same as --unique --exclude-namespace
    #[arg(long)]
    simple: bool,
    #[command(flatten)]
    select: SelectOptions,
}

impl Options {
    pub fn run(mut self) -> Result<()> {
        self.select.unique |= self.simple;
        self.print.exclude_namespace |= self.simple;
        let opened = self.input.open()?;
        let mut selection = self.select.selection(&opened, true);
        let is_narrowed = !selection.filter.is_empty() || !selection.sequences.is_empty();
        let by_default =
            if self.unlimited || is_narrowed || selection.unique { u32::MAX } else { DEFAULT_LEVELS };
        selection.levels = self.depth.unwrap_or(by_default);
        if print_tree(&opened, &selection, &self.print, &Patterns::new(&self.highlight))?
            && self.depth.is_none()
        {
            eprintln!("Calls below level {DEFAULT_LEVELS} are not shown; --unlimited shows them");
        }
        Ok(())
    }
}

/// Gives whether deeper calls were left out.
pub fn print_tree(
    opened: &Opened,
    selection: &Selection,
    options: &PrintOptions,
    highlight: &Patterns,
) -> Result<bool> {
    let (output, wanted) = (Output::stdout(), &selection.filter.values);
    let mut printer = Printer { output, options, wanted, has_ends: true, has_times: opened.has_times };
    let threads = &opened.calls.threads;
    let has_processes = threads.iter().any(|thread| thread.process != threads[0].process);
    let mut headed = vec![false; threads.len()];
    let mut head = |thread: &ThreadCalls, output: &mut Output| {
        if std::mem::replace(&mut headed[thread.id.0 as usize], true) || options.json {
            return Ok(());
        }
        let process = if has_processes { format!(" of process {}", thread.pid) } else { String::new() };
        output.line(style::HEADING, format!("Thread {}{process} {}", thread.tid, thread.name).trim_end())
    };
    let is_narrowed = !selection.filter.is_empty() || !selection.sequences.is_empty();
    let cut = opened.run(selection, |Selected { thread, call, level, role }| {
        head(thread, &mut printer.output)?;
        let is_marked = highlight.hit_method(thread.names.method(call.method));
        let mut prefix =
            format!("{} {}", if is_marked { '*' } else { ' ' }, "│ ".repeat(level.min(MAX_INDENT) as usize));
        if level > MAX_INDENT {
            prefix += &format!("[{level}] ");
        }
        let name_style = match role {
            _ if is_marked => style::WARNING.bold(),
            Role::Match if is_narrowed => style::ACCENT,
            _ => style::PLAIN,
        };
        let line = Line {
            pid: thread.pid,
            tid: thread.tid,
            names: &thread.names,
            call,
            is_match: role == Role::Match,
        };
        printer.print(&line, &prefix, name_style)
    })?;
    for thread in selection.scope.threads.iter().map(|&index| &threads[index]) {
        if !thread.name.is_empty() && selection.filter.include.hit(&[&thread.name]) {
            head(thread, &mut printer.output)?;
        }
    }
    printer.output.flush()?;
    if !headed.contains(&true) {
        eprintln!("No call matches");
    }
    Ok(cut)
}
