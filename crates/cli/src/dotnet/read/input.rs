//! Opens the calls that a command examines, and says which of them are meant.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tracesift_dotnet::analysis::{Scope, Selected, Selection};
use tracesift_dotnet::{Calls, Damaged, has_calls, xml};
use tracesift_query::Engine;
use tracesift_trace::{Trace, sift};

use crate::dotnet::filter_options::FilterOptions;
use crate::dotnet::places::SessionChoice;
use crate::read::Filters;
use crate::terminal::{units, warn};

#[derive(clap::Args)]
pub struct Input {
    /// A .sift file, or DebugTools' .xml or .gz [default: the last trace]
    #[arg(value_name = "FILE", conflicts_with_all = ["session", "global"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    session: SessionChoice,
    #[command(flatten)]
    filters: Filters,
}

pub struct Opened {
    pub path: PathBuf,
    pub calls: Calls,
    pub scope: Scope,
    /// False for an import.
    pub has_times: bool,
}

pub fn read_trace(path: &Path) -> Result<Trace> {
    crate::memory::blame(path);
    let read = || {
        let mut input = BufReader::new(File::open(path)?);
        let trace = if xml::is_export(input.fill_buf()?) { xml::import(input)? } else { sift::read(input)? };
        ensure!(has_calls(&trace), "it holds no .NET calls; `tracesift dotnet trace` records them");
        Ok(trace)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

impl Input {
    pub fn open(&self) -> Result<Opened> {
        let path = self.file.clone().map_or_else(|| self.session.last_trace(), Ok)?;
        let mut trace = read_trace(&path)?;
        if !trace.complete {
            warn(format!("{} is incomplete, so its last calls are missing", path.display()));
        }
        if trace.lost_events() > 0 {
            warn(format!("{} could not be recorded", units::counted(trace.lost_events(), "event")));
        }
        let calls = Calls::new(&trace).with_context(|| format!("cannot read {}", path.display()))?;
        let has_times = trace.info.duration_ns > 0;
        trace.clear_records();
        let chosen = self.filters.selection(&Engine::new(trace), &path)?;
        let mut scope = Scope { range_ns: chosen.time_ns, ..Scope::all(&calls) };
        if let Some(threads) = chosen.threads {
            scope.threads.retain(|&index| threads.contains(&calls.threads[index].id));
        }
        Ok(Opened { path, calls, scope, has_times })
    }
}

impl Opened {
    /// Adds the file's name to an error that is the file's fault.
    pub fn blame(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        if error.is::<Damaged>() {
            error.context(format!("cannot read {}", self.path.display()))
        } else {
            error
        }
    }

    pub fn run(&self, selection: &Selection, show: impl FnMut(Selected) -> Result<()>) -> Result<bool> {
        selection.run(&self.calls, show).map_err(|error| self.blame(error))
    }
}

// Which calls to list.
#[derive(clap::Args)]
#[command(next_help_heading = "Calls")]
pub struct SelectOptions {
    /// Only one call of each method
    #[arg(short, long)]
    pub unique: bool,
    /// Only the calls with these numbers in their thread
    #[arg(long, value_name = "N", value_delimiter = ',')]
    sequence: Vec<u64>,
    /// Only the call with this number and those that it made; --tid says in which thread
    #[arg(long, alias = "frame", value_name = "N", conflicts_with_all = ["from", "to"])]
    under: Option<u64>,
    #[command(flatten)]
    filter: FilterOptions,
}

impl SelectOptions {
    pub fn selection(&self, opened: &Opened, as_tree: bool) -> Selection {
        let filter = self.filter.filter();
        if !filter.values.is_empty() && !opened.calls.has_values() {
            warn(format!(
                "no value can match, because {} was recorded without --detailed",
                opened.path.display()
            ));
        }
        let (scope, sequences) = (opened.scope.clone(), self.sequence.clone());
        Selection {
            scope,
            filter,
            sequences,
            under: self.under,
            unique: self.unique,
            as_tree,
            levels: u32::MAX,
        }
    }
}
