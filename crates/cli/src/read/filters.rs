//! The options that every reading command shares, and the query that they make.

use std::path::Path;

use anyhow::{anyhow, bail};
use tracesift_query::{Engine, Error, Query, Selection, Shape, Tree, units};

use super::input::{Detail, Input};
use crate::terminal::harmless;

// Which records count.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only these processes
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only the processes with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    process: Vec<String>,
    /// Only these threads
    #[arg(long, value_name = "TID", value_delimiter = ',')]
    tid: Vec<u32>,
    /// Leave out the idle process, which takes the samples of CPUs with nothing to do
    #[arg(long)]
    no_idle: bool,
    /// Only from this time on, in seconds from the start
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    from: Option<f64>,
    /// Only before this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    to: Option<f64>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('s').trim_end().parse().ok();
    number
        .filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0)
        .ok_or("give the seconds from the start, such as 1.5")
}

impl Filters {
    /// What a command needs that only sums the selected records.
    pub fn detail(&self) -> Detail<'static> {
        if self.from.or(self.to).is_some() { Detail::Records } else { Detail::Totals }
    }

    pub fn selection(&self, engine: &Engine, file: &Path) -> anyhow::Result<Selection> {
        let time_ns = Selection::range(self.from, self.to);
        if time_ns.start > time_ns.end {
            bail!(
                "--from {} is later than --to {}",
                units::seconds(time_ns.start),
                units::seconds(time_ns.end)
            );
        }
        let mut threads = in_file(engine.find_threads(&self.pid, &self.process, &self.tid), file)?;
        if self.no_idle {
            threads = Some(engine.without_idle(threads));
        }
        Ok(Selection { time_ns, threads, weight: engine.census().weights[0].weight })
    }
}

// What stacks weigh, and how they are rewritten.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Stacks")]
pub struct StackOptions {
    /// samples, wait, blocked, runnable, a counter's name or an event's name [default: samples]
    #[arg(long, value_name = "WEIGHT")]
    weight: Option<String>,
    /// Only the stacks through this function, from its call on
    #[arg(long, value_name = "FUNCTION")]
    focus: Option<String>,
    /// Only the stacks with this text in a function's or a module's name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Give this function's time to its callers; may be repeated
    #[arg(long, value_name = "FUNCTION")]
    hide: Vec<String>,
    /// Give this module's time to its callers; may be repeated
    #[arg(long, value_name = "MODULE")]
    hide_module: Vec<String>,
    /// Take a recursive call as a return to the function's first call
    #[arg(long)]
    fold_recursion: bool,
}

impl StackOptions {
    /// At least `least`, and events if the weight could be a count of them.
    pub fn detail<'a>(&self, least: Detail<'a>) -> Detail<'a> {
        if self
            .weight
            .as_deref()
            .is_none_or(|name| ["samples", "wait", "blocked", "runnable"].contains(&name))
        {
            least
        } else {
            Detail::Everything
        }
    }

    pub fn query(&self, filters: &Filters, Input { engine, name }: &Input) -> anyhow::Result<Query> {
        let weight = in_file(engine.find_weight(self.weight.as_deref().unwrap_or_default()), name)?.weight;
        let selection = Selection { weight, ..filters.selection(engine, name)? };
        let shape = in_file(self.shape(engine), name)?;
        Ok(Query { selection, shape, search: self.search.clone().unwrap_or_default(), tree: Tree::default() })
    }

    fn shape(&self, engine: &Engine) -> Result<Shape, Error> {
        let function = |name: &String| engine.functions().find(name);
        let module = |name: &String| engine.functions().find_module(name);
        Ok(Shape {
            focus: self.focus.as_ref().map(function).transpose()?.unwrap_or_default(),
            hidden_functions: self.hide.iter().map(function).collect::<Result<Vec<_>, _>>()?.concat(),
            hidden_modules: self.hide_module.iter().map(module).collect::<Result<Vec<_>, _>>()?.concat(),
            fold_recursion: self.fold_recursion,
        })
    }
}

/// Names the file in an error, whose text may hold names from that file.
pub fn in_file<T>(result: Result<T, Error>, file: &Path) -> anyhow::Result<T> {
    result.map_err(|error| anyhow!("{}: {}", file.display(), harmless(&error.to_string())))
}
