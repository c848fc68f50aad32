//! Opens any file that tracesift reads, and prints its stacks in the form that flame graph tools take.
//!
//! Usage: `to_collapsed FILE`

use std::path::PathBuf;

use tracesift_formats::{Options, export, open};
use tracesift_query::{Engine, Query};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: to_collapsed FILE")?);
    let mut trace = open(&path, &Options::default())?;
    tracesift_symbols::Symbolizer::default().name_frames(&mut trace);
    Ok(export::collapsed(&Engine::checked(trace)?, &Query::default(), &mut std::io::stdout())?)
}
