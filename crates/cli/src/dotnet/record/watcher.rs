//! Prints the calls that match as they begin.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use anyhow::Result;
use tracesift_dotnet::analysis::{Filter, Matcher};
use tracesift_dotnet::collect::Entered;
use tracesift_trace::ProcessId;

use crate::dotnet::printer::{Line, PrintOptions, Printer};
use crate::terminal::{Output, style};

pub struct Watcher<'a> {
    filter: &'a Filter,
    printer: Printer<'a>,
    /// By process.
    matchers: Vec<Matcher<'a>>,
    origins: HashMap<u32, Option<u32>>,
    /// With `--unique`, the methods that have been printed.
    printed: Option<HashSet<(ProcessId, u32)>>,
    outcome: Result<()>,
}

impl<'a> Watcher<'a> {
    pub fn new(filter: &'a Filter, options: &'a PrintOptions, unique: bool) -> Self {
        let printer = Printer {
            output: Output::stdout(),
            options,
            wanted: &filter.values,
            has_ends: false,
            has_times: false,
        };
        let printed = unique.then(HashSet::new);
        Self { filter, printer, matchers: Vec::new(), origins: HashMap::new(), printed, outcome: Ok(()) }
    }

    pub fn see(&mut self, entered: &Entered) {
        let &Entered { process, thread, pid, tid, names, ref call, caller } = entered;
        while self.matchers.len() <= process.0 as usize {
            self.matchers.push(Matcher::new(self.filter));
        }
        let origin = if self.filter.called_from.is_empty() {
            &mut None
        } else {
            self.origins.entry(thread.0).or_default()
        };
        if self.outcome.is_ok()
            && self.matchers[process.0 as usize].accepts(names, call, caller, origin)
            && self.printed.as_mut().is_none_or(|printed| printed.insert((process, call.method)))
        {
            let line = Line { pid, tid, names, call, is_match: true };
            self.outcome = self.printer.print(&line, &format!("{tid} "), style::PLAIN);
        }
    }

    pub fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = self.printer.output.flush().map_err(Into::into);
        }
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.is_err()
    }

    pub fn finish(self) -> Result<()> {
        self.outcome
    }
}
