//! Where records go while a recording runs.

use std::fs::File;
use std::io::{self, BufWriter, Read, Take};
use std::path::Path;

use anyhow::{Result, ensure};
use tracesift_symbols::Symbolizer;
use tracesift_trace::sift::{self, Writer};
use tracesift_trace::{Builder, MetricId, Trace};

use super::Progress;
use super::ring::{self, Ring, Window};
use crate::output::cannot_write;
use crate::{Delivery, Format, Request};

/// A generous figure for what naming one frame adds to a file.
const NAME_BYTES: u64 = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub samples: u64,
    pub lost_events: u64,
}

impl Counts {
    pub fn of(trace: &Trace) -> Self {
        let samples = trace.samples.iter().filter(|sample| sample.metric == MetricId::CPU).count() as u64;
        Self { samples, lost_events: trace.lost_events() }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { samples: self.samples + other.samples, lost_events: self.lost_events + other.lost_events }
    }
}

pub(super) enum Store {
    Sift(Box<Writer<File>>, Counts),
    /// The file is written only at the end.
    Ring(Box<Ring>, File),
    /// The recorder writes this file itself.
    Etl(File),
}

impl Store {
    pub fn new(request: &Request, format: Format, delivery: &Delivery) -> Result<Self> {
        let (file, path) = (delivery.file().try_clone()?, delivery.path());
        let store = match (format, request.loop_bytes) {
            (Format::Sift, None) => {
                Writer::new(file).map(|writer| Self::Sift(Box::new(writer), Counts::default()))
            }
            (Format::Sift, Some(bytes)) => {
                Ring::new(ring::folder_for(path), bytes).map(|ring| Self::Ring(Box::new(ring), file))
            }
            (Format::Etl { .. }, ring) => {
                ensure!(ring.is_none(), "a circular recording cannot be an .etl; name a .sift file");
                Ok(Self::Etl(file))
            }
        };
        store.map_err(|cause| cannot_write(path, cause))
    }

    /// Moves the records out of the trace.
    pub fn flush(&mut self, builder: &mut Builder) -> io::Result<()> {
        match self {
            Self::Sift(writer, counts) => {
                let new = Counts::of(&builder.trace);
                writer.flush(&mut builder.trace).map(|()| *counts = counts.plus(new))
            }
            Self::Ring(ring, _) => ring.take(builder),
            Self::Etl(_) => {
                builder.trace.clear_records();
                Ok(())
            }
        }
    }

    /// The bytes and the records that it holds.
    pub fn held(&self) -> (u64, Counts) {
        match self {
            Self::Sift(writer, counts) => (writer.bytes(), *counts),
            Self::Ring(ring, _) => (ring.bytes(), ring.counts()),
            Self::Etl(file) => (file.metadata().map_or(0, |file| file.len()), Counts::default()),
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
    pub fn snapshot(&self, builder: &Builder, path: &Path, symbolizer: Symbolizer) -> io::Result<Snapshot> {
        // A file only grows, so its length stands for its content.
        let written = || io::Result::Ok(File::open(path)?.take(self.held().0));
        let content = match self {
            Self::Sift(..) => Content::Sift(written()?),
            Self::Ring(ring, _) => Content::Ring(ring.window()?),
            Self::Etl(_) => Content::Etl(written()?),
        };
        let mut trace = builder.trace.clone();
        trace.waits.extend(builder.waits_in_progress(trace.info.duration_ns));
        Ok(Snapshot { content, trace, symbolizer })
    }

    /// Call it right after a flush.
    pub fn finish(self, trace: &mut Trace) -> io::Result<()> {
        match self {
            Self::Sift(writer, _) => writer.finish(trace).map(drop),
            Self::Ring(ring, file) => ring.finish(BufWriter::new(file), trace),
            Self::Etl(_) => Ok(()),
        }
    }
}

/// A recording as it stood at one moment. Saving it takes time, which the recorder does not have.
pub(crate) struct Snapshot {
    content: Content,
    trace: Trace,
    symbolizer: Symbolizer,
}

enum Content {
    Sift(Take<File>),
    Etl(Take<File>),
    Ring(Window),
}

impl Snapshot {
    pub fn save(self, mut out: &File) -> io::Result<()> {
        let Self { content, mut trace, symbolizer } = self;
        match content {
            Content::Sift(mut written) => {
                io::copy(&mut written, &mut out)?;
                let writer = Writer::resume(BufWriter::new(out), &trace)?;
                symbolizer.name_frames(&mut trace);
                writer.finish(&trace).map(drop)
            }
            Content::Etl(mut written) => io::copy(&mut written, &mut out).map(drop),
            Content::Ring(window) => {
                symbolizer.name_frames(&mut trace);
                window.write(BufWriter::new(out), &mut trace).map(drop)
            }
        }
    }
}

/// Names the frames of a trace that was not finished by its recorder, and writes it.
pub(crate) fn complete(mut trace: Trace, out: &File) -> io::Result<()> {
    Symbolizer::default().name_frames(&mut trace);
    sift::write(BufWriter::new(out), &trace).map(drop)
}

/// Writes what a recorder left of the .sift that it was to finish at `path`.
pub(crate) fn salvage(path: &Path, delivery: &Delivery) -> Result<Progress> {
    let (ring, out) = (ring::folder_for(path), BufWriter::new(delivery.file()));
    let (window, mut trace) = if ring.is_dir() {
        Window::left_in(&ring).map(|(window, trace)| (Some(window), trace))?
    } else {
        (None, sift::read(File::open(path)?)?)
    };
    Symbolizer::default().name_frames(&mut trace);
    let counts = match window {
        Some(window) => window.write(out, &mut trace),
        None => sift::write(out, &trace).map(|_| Counts::of(&trace)),
    };
    let counts = counts.map_err(|cause| cannot_write(delivery.path(), cause))?;
    Ok(Progress::new(&trace, trace.info.duration_ns as f64 / 1e9, (0, counts)))
}
