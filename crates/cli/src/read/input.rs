//! Opens the traces that a command reads.

use std::path::{Path, PathBuf};

use anyhow::Context;
use tracesift_formats::Options;
use tracesift_formats::copy::Combiner;
use tracesift_query::Engine;
use tracesift_trace::{EventPatterns, SymbolStatus, Trace};

use crate::symbolize::{SymbolOptions, name_frames};
use crate::terminal::{Progress, warn};

/// How much of a trace a command looks at, which decides how soon an .etl opens.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// Sums over the whole trace, by thread and stack.
    Totals,
    /// Those, and some events.
    Listing(&'a EventPatterns),
    /// Each sample with its time, and each file operation with its path, but no event.
    Records,
    Everything,
}

/// One or several files, as one profile.
pub struct Input {
    pub engine: Engine,
    /// What messages call the files.
    pub name: PathBuf,
}

impl Input {
    pub fn open(paths: &[PathBuf], symbols: &SymbolOptions, detail: Detail) -> anyhow::Result<Self> {
        let (trace, name) = match paths {
            [path] => (open_trace(path, symbols, detail)?, path.clone()),
            _ => {
                // Samples of different rates are weighed anew, after which a sum would count as one.
                let detail = if let Detail::Totals = detail { Detail::Records } else { detail };
                let mut combiner = Combiner::default();
                for path in paths {
                    if !combiner.add(&open_trace(path, symbols, detail)?) {
                        warn(format_args!(
                            "{} is left out, as an earlier file holds the same recording.",
                            path.display()
                        ));
                    }
                }
                (combiner.finish(), format!("the profile of {} files", paths.len()).into())
            }
        };
        Ok(Self {
            engine: Engine::checked(trace).with_context(|| format!("cannot read {}", name.display()))?,
            name,
        })
    }

    /// The recorded command, or else the files.
    pub fn title(&self) -> String {
        match self.engine.trace().info.command.as_str() {
            "" => self.name.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            command => command.to_owned(),
        }
    }
}

/// Also names the frames, unless the recorder did and no other symbols are given.
fn open_trace(path: &Path, symbols: &SymbolOptions, detail: Detail) -> anyhow::Result<Trace> {
    crate::memory::blame(path);
    let symbolizer = symbols.symbolizer()?;
    let progress = Progress::start(&format!("Reading {}", path.display()));
    let mut trace = tracesift_formats::open(
        path,
        &Options {
            skip_events: matches!(detail, Detail::Totals | Detail::Records),
            totals_only: matches!(detail, Detail::Totals | Detail::Listing(_)),
            only_events: if let Detail::Listing(patterns) = detail { Some(patterns) } else { None },
            symbols: Some(&symbolizer),
        },
    )?;
    tracesift_dotnet::add_profile(&mut trace).with_context(|| format!("cannot read {}", path.display()))?;
    drop(progress);
    let was_named =
        trace.complete && trace.modules.rows().iter().any(|module| module.symbols != SymbolStatus::NotTried);
    if !was_named || symbols.is_given() {
        name_frames(&symbolizer, &mut trace);
    }
    Ok(trace)
}
