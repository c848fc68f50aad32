//! `dotnet frames`.

use std::io::Write;

use anyhow::Result;
use tracesift_dotnet::analysis::{Patterns, Selected, Selection};

use super::input::{Input, SelectOptions};
use super::methods::Row;
use super::show::print_tree;
use crate::dotnet::printer::{Line, PrintOptions, Printer};
use crate::terminal::{Output, style};

pub const EXAMPLES: &str = "\
Each line starts with the thread's id.

Examples:
  tracesift dotnet frames calls.sift --method Checkout
  tracesift dotnet frames --int32-value 404 --json
  tracesift dotnet frames --parent-type Cart --method-info";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    print: PrintOptions,
    /// Also give the callers of each match, as a tree
    #[arg(long)]
    roots: bool,
    /// List the methods of the matches instead
    #[arg(long, conflicts_with = "roots")]
    method_info: bool,
    #[command(flatten)]
    select: SelectOptions,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let opened = self.input.open()?;
        let selection = self.select.selection(&opened, self.roots);
        if self.roots {
            return print_tree(&opened, &selection, &self.print, &Patterns::default()).map(drop);
        }
        let selection = Selection { unique: selection.unique || self.method_info, ..selection };
        let (output, options, wanted) = (Output::stdout(), &self.print, &selection.filter.values);
        let mut printer = Printer { output, options, wanted, has_ends: true, has_times: opened.has_times };
        opened.run(&selection, |Selected { thread, call, .. }| {
            if !self.method_info {
                let line =
                    Line { pid: thread.pid, tid: thread.tid, names: &thread.names, call, is_match: true };
                return printer.print(&line, &format!("{} ", thread.tid), style::PLAIN);
            }
            let row = Row::new(thread.names.method(call.method));
            if options.json {
                serde_json::to_writer(&mut printer.output, &row)?;
                return Ok(writeln!(printer.output)?);
            }
            Ok(printer
                .output
                .line(style::PLAIN, format!("{}!{} {}", row.module, row.name, row.signature).trim_end())?)
        })?;
        Ok(printer.output.flush()?)
    }
}
