//! Opens the trace that a command reads.

use std::path::Path;

use anyhow::Context;
use tracesift_formats::Options;
use tracesift_query::Engine;
use tracesift_trace::{SymbolStatus, Trace};

use crate::symbolize::{SymbolOptions, name_frames};
use crate::terminal::Progress;

/// Decoding the fields of all events takes most of the time to read an .etl.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Events {
    Read,
    Skip,
}

pub fn open(path: &Path, symbols: &SymbolOptions, events: Events) -> anyhow::Result<Engine> {
    open_trace(path, symbols, events).map(Engine::new)
}

/// Also names the frames, unless the recorder did and no other symbols are given.
pub fn open_trace(path: &Path, symbols: &SymbolOptions, events: Events) -> anyhow::Result<Trace> {
    let symbolizer = symbols.symbolizer()?;
    let progress = Progress::start(&format!("Reading {}", path.display()));
    let mut trace = tracesift_formats::open(path, &Options { skip_events: events == Events::Skip })?;
    tracesift_dotnet::add_profile(&mut trace).with_context(|| format!("cannot read {}", path.display()))?;
    drop(progress);
    let was_named =
        trace.complete && trace.modules.rows().iter().any(|module| module.symbols != SymbolStatus::NotTried);
    if !was_named || symbols.is_given() {
        name_frames(&symbolizer, &mut trace);
    }
    Ok(trace)
}
