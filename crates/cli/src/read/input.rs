//! Opens the trace that a command reads.

use std::path::Path;

use anyhow::Context;
use tracesift_query::Engine;
use tracesift_trace::{SymbolStatus, Trace, sift};

use crate::symbolize::{SymbolOptions, name_frames};
use crate::terminal::Progress;

pub fn open(path: &Path, symbols: &SymbolOptions) -> anyhow::Result<Engine> {
    open_trace(path, symbols).map(Engine::new)
}

/// Also names the frames, unless the recorder did and no other symbols are given.
pub fn open_trace(path: &Path, symbols: &SymbolOptions) -> anyhow::Result<Trace> {
    let symbolizer = symbols.symbolizer()?;
    let progress = Progress::start(&format!("Reading {}", path.display()));
    let file = std::fs::File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let mut trace = sift::read(file).with_context(|| format!("cannot read {}", path.display()))?;
    tracesift_dotnet::add_profile(&mut trace).with_context(|| format!("cannot read {}", path.display()))?;
    drop(progress);
    let was_named =
        trace.complete && trace.modules.rows().iter().any(|module| module.symbols != SymbolStatus::NotTried);
    if !was_named || symbols.is_given() {
        name_frames(&symbolizer, &mut trace);
    }
    Ok(trace)
}
