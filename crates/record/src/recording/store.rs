//! Where records go while a recording runs.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tracesift_symbols::Symbolizer;
use tracesift_trace::Trace;
use tracesift_trace::sift::{self, Writer};

use super::Progress;
use super::ring::Ring;
use crate::output::cannot_write;
use crate::{Delivery, Format, Request};

/// A generous figure for what naming one frame adds to a file.
const NAME_BYTES: u64 = 32;

pub(super) enum Store {
    Sift(Box<Writer<BufWriter<File>>>),
    /// The file is written only at the end.
    Ring(Ring, File),
    /// The recorder writes this file itself.
    Etl(File),
}

impl Store {
    pub fn new(request: &Request, format: Format, delivery: &Delivery) -> Result<Self> {
        let file = delivery.file().try_clone()?;
        Ok(match (format, request.loop_bytes) {
            (Format::Sift, None) => {
                let writer = Writer::new(BufWriter::new(file));
                Self::Sift(Box::new(writer.map_err(|cause| cannot_write(delivery.path(), cause))?))
            }
            (Format::Sift, Some(bytes)) => Self::Ring(Ring::new(bytes), file),
            (Format::Etl { .. }, ring) => {
                ensure!(ring.is_none(), "a circular recording cannot be an .etl; name a .sift file");
                Self::Etl(file)
            }
        })
    }

    /// Moves the records out of the trace.
    pub fn flush(&mut self, trace: &mut Trace) -> io::Result<()> {
        match self {
            Self::Sift(writer) => writer.flush(trace),
            Self::Ring(ring, _) => ring.take(trace),
            Self::Etl(_) => {
                trace.clear_records();
                Ok(())
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Sift(writer) => writer.bytes(),
            Self::Ring(ring, _) => ring.bytes(),
            Self::Etl(file) => file.metadata().map_or(0, |file| file.len()),
        }
    }

    pub fn holds_names(&self) -> bool {
        !matches!(self, Self::Etl(_))
    }

    /// What naming the frames will add, at most.
    pub fn names_bytes(&self, trace: &Trace) -> u64 {
        if self.holds_names() { trace.frames.len() as u64 * NAME_BYTES } else { 0 }
    }

    /// Call it right after a flush. `path` is that of the file.
    pub fn snapshot(
        &self,
        trace: &Trace,
        path: &Path,
        symbolizer: Symbolizer,
        progress: Progress,
    ) -> Snapshot {
        let content = match self {
            Self::Sift(_) => Content::Sift(path.to_owned(), self.bytes()),
            Self::Ring(ring, _) => Content::Ring(ring.clone(), Box::new(trace.clone())),
            Self::Etl(_) => Content::Etl(path.to_owned(), self.bytes()),
        };
        Snapshot { content, symbolizer, progress }
    }

    pub fn finish(self, trace: &Trace) -> io::Result<()> {
        match self {
            Self::Sift(writer) => writer.finish(trace).map(drop),
            Self::Ring(ring, file) => ring.write(BufWriter::new(file), trace),
            Self::Etl(_) => Ok(()),
        }
    }
}

/// A recording as it stood at one moment. Saving it takes time, which the recorder does not have.
pub(crate) struct Snapshot {
    content: Content,
    symbolizer: Symbolizer,
    pub progress: Progress,
}

/// A file only grows, so its length stands for its content.
enum Content {
    Sift(PathBuf, u64),
    Etl(PathBuf, u64),
    Ring(Ring, Box<Trace>),
}

impl Snapshot {
    pub fn save(self, mut out: &File) -> Result<()> {
        match self.content {
            Content::Sift(path, bytes) => {
                let mut trace = sift::read(File::open(path)?.take(bytes))?;
                trace.complete = true;
                complete(trace, &self.symbolizer, out)?;
            }
            Content::Etl(path, bytes) => _ = io::copy(&mut File::open(path)?.take(bytes), &mut out)?,
            Content::Ring(ring, mut trace) => {
                self.symbolizer.name_frames(&mut trace);
                ring.write(BufWriter::new(out), &trace)?;
            }
        }
        Ok(())
    }
}

/// Names the frames of a trace that was not finished by its recorder, and writes it.
pub(crate) fn complete(mut trace: Trace, symbolizer: &Symbolizer, out: &File) -> io::Result<()> {
    symbolizer.name_frames(&mut trace);
    sift::write(BufWriter::new(out), &trace).map(drop)
}
