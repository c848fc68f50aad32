//! A recording whose events come from an .etl file.

use std::path::PathBuf;

use anyhow::Result;
use tracesift_etl::{Emulation, Summary};

use crate::output::cannot_write;
use crate::recording::complete;
use crate::{Destination, Format};

/// Writes what the emulation keeps, and gives the file's path.
pub fn save(emulation: Emulation, destination: &Destination) -> Result<(PathBuf, Summary)> {
    let (pid, name) = emulation.targets().first().cloned().unwrap_or_default();
    let delivery = destination.open(&name, pid)?;
    let written = match destination.format {
        Format::Etl { compressed } => emulation.write_etl(delivery.file(), compressed),
        Format::Sift => {
            let (trace, summary) = emulation.into_trace()?;
            complete(trace, delivery.file()).map(|()| summary)
        }
    };
    let summary = written.map_err(|cause| cannot_write(delivery.path(), cause))?;
    Ok((delivery.finish()?, summary))
}
