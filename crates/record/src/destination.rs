//! Where a trace goes, and in what form.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sevenz_rust2::encoder_options::Lzma2Options;
use sevenz_rust2::{ArchiveEntry, ArchiveWriter};

use crate::output::{self, Output, cannot_write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Sift,
    Etl { compressed: bool },
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Sift => "sift",
            Self::Etl { .. } => "etl",
        }
    }
}

/// Paths are kept as `OsString`, which can be stored whatever its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Place {
    File(OsString),
    /// A new file in this folder, named as etwprof names them.
    Folder(OsString),
    /// A new file with a short name in the working folder.
    Here,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub place: Place,
    pub format: Format,
    /// Pack the trace into a .7z archive, which is then what `place` names.
    pub archive: bool,
    /// Leave the trace beside its archive.
    pub keep_unpacked: bool,
}

impl Destination {
    pub fn file(path: impl Into<OsString>, format: Format) -> Self {
        Self { place: Place::File(path.into()), format, archive: false, keep_unpacked: false }
    }

    /// Empty for the working folder.
    pub fn folder(&self) -> &Path {
        match &self.place {
            Place::File(path) => output::folder_of(Path::new(path)),
            Place::Folder(folder) => Path::new(folder),
            Place::Here => Path::new(""),
        }
    }

    /// Creates the file for a trace of this program, or says why that cannot be done.
    pub fn open(&self, program: &str, pid: u32) -> Result<Delivery> {
        let extension = if self.archive { "7z" } else { self.format.extension() };
        let output = match &self.place {
            Place::File(path) => Output::at(Path::new(path)),
            Place::Folder(_) => Output::new_in(self.folder(), output::etwprof_stem(program, pid), extension),
            Place::Here => Output::new_in(self.folder(), output::short_stem(program), extension),
        }?;
        let (trace, archive) = if self.archive {
            // The trace gets a name of its own, under which it is found if the recorder is killed.
            let stem = unpacked_stem(output.path(), self.format);
            (Output::new_in(self.folder(), stem, self.format.extension())?, Some(output.path().to_owned()))
        } else {
            (output, None)
        };
        Ok(Delivery { trace, archive, destination: self.clone() })
    }
}

/// `a` for both `a.7z` and `a.etl.7z`.
fn unpacked_stem(archive: &Path, format: Format) -> OsString {
    let stem = Path::new(archive.file_stem().unwrap_or_default());
    let has_format = stem.extension().is_some_and(|inner| inner.eq_ignore_ascii_case(format.extension()));
    if has_format { stem.with_extension("").into() } else { stem.into() }
}

/// A trace file that is being written. Dropped before it is published or finished, it leaves no mark.
pub struct Delivery {
    trace: Output,
    archive: Option<PathBuf>,
    destination: Destination,
}

impl Delivery {
    pub fn file(&self) -> &File {
        self.trace.file()
    }

    pub fn path(&self) -> &Path {
        self.trace.path()
    }

    /// From now on the file stays, however the process ends.
    pub fn publish(&mut self) -> Result<()> {
        self.trace.publish()
    }

    /// Leaves a published file unfinished, and a file that it was to replace as it was. Gives its path.
    pub fn abandon(mut self) -> PathBuf {
        self.trace.give_way()
    }

    /// Gives the path of the result, which is the archive if there is one.
    pub fn finish(mut self) -> Result<PathBuf> {
        self.trace.keep()?;
        let Some(path) = &self.archive else { return Ok(self.path().to_owned()) };
        let mut name = unpacked_stem(path, self.destination.format);
        name.push(format!(".{}", self.destination.format.extension()));
        let packed = Output::at(path).and_then(|mut archive| {
            pack(self.file(), &name.to_string_lossy(), self.destination.format, archive.file())
                .map_err(|cause| cannot_write(path, cause))?;
            archive.keep()
        });
        packed
            .map_err(|error| error.context(format!("the trace is in {:?}, but not packed", self.path())))?;
        if !self.destination.keep_unpacked {
            self.trace.discard();
        }
        Ok(path.clone())
    }
}

fn pack(mut trace: &File, name: &str, format: Format, archive: &File) -> io::Result<()> {
    trace.rewind()?;
    let mut entry = ArchiveEntry::new_file(name);
    if let Ok(modified) = trace.metadata()?.modified()?.try_into() {
        (entry.last_modified_date, entry.has_last_modified_date) = (modified, true);
    }
    let mut writer = ArchiveWriter::new(BufWriter::new(archive)).map_err(io::Error::other)?;
    writer.set_content_methods(vec![compression(format).into()]);
    writer.push_archive_entry(entry, Some(BufReader::new(trace))).map_err(io::Error::other)?;
    writer.finish()?.flush()
}

fn compression(format: Format) -> Lzma2Options {
    /// Each thread packs this much at a time, and takes about twelve times as much memory.
    const BLOCK_BYTES: u64 = 8 << 20;
    const MOST_THREADS: usize = 4;
    // A .sift is compressed already, so effort gains nothing.
    let level = if format == Format::Sift { 0 } else { 5 };
    let threads = tracesift_parallel::cores().min(MOST_THREADS);
    Lzma2Options::from_level_mt(level, threads as u32, BLOCK_BYTES)
}
