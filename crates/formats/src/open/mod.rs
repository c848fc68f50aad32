//! Opens a trace of any supported format. The content decides which, never the name.

mod archive;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use tracesift_etl::{Events, Reader};
use tracesift_perf::file as perf_data;
use tracesift_runtimes::nettrace;
use tracesift_symbols::Symbolizer;
use tracesift_trace::{EventPatterns, Trace, sift};

/// Enough to tell every format.
const START_LEN: u64 = 80;

#[derive(Clone, Debug, Default)]
pub struct Options<'a> {
    /// The caller will not look at [`Trace::events`], so another tool's events need no decoding.
    pub skip_events: bool,
    /// The caller only sums samples over the whole trace, so an .etl is read as by
    /// [`tracesift_etl::read_totals`].
    pub totals_only: bool,
    /// With `totals_only`, events of other kinds may be left out.
    pub only_events: Option<&'a EventPatterns>,
    /// Where else to look for the binaries that the copied stacks of a perf.data are unwound through.
    pub symbols: Option<&'a Symbolizer>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {problem}", path.display())]
pub struct OpenError {
    pub path: PathBuf,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is a folder; name a trace in it")]
    Folder,
    #[error("it is empty; copy or record it again")]
    Empty,
    #[error(
        "it is not a trace; tracesift reads .sift, .etl, perf.data and .nettrace files, also inside .7z or .zip"
    )]
    NoTrace,
    #[error("it is not an .etl file, and only those can be filtered")]
    NoEtl,
    #[error("the archive holds no trace; tracesift reads .sift, .etl, perf.data and .nettrace files")]
    NoneInArchive,
    #[error("the archive holds several traces ({}); unpack it and name one", .0.join(", ").escape_debug())]
    SeveralInArchive(Vec<String>),
    #[error("the archive cannot be unpacked ({0}); copy it again, or unpack it with the tool that made it")]
    Archive(String),
    #[error(transparent)]
    Sift(#[from] sift::ReadError),
    #[error(transparent)]
    Etl(#[from] tracesift_etl::ReadError),
    #[error(transparent)]
    PerfData(#[from] perf_data::ReadError),
    #[error(transparent)]
    Nettrace(#[from] nettrace::NettraceError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Sift,
    Etl,
    PerfData,
    Nettrace,
}

impl Format {
    fn of(start: &[u8]) -> Option<Self> {
        let known = [
            (Self::Sift, start.starts_with(&sift::MAGIC)),
            (Self::Etl, tracesift_etl::is_etl(start)),
            (Self::PerfData, perf_data::is_perf_data(start)),
            (Self::Nettrace, start.starts_with(nettrace::MAGIC)),
        ];
        known.into_iter().find_map(|(format, matches)| matches.then_some(format))
    }
}

/// Reads a whole trace. Frames have the names that the file itself gives.
pub fn open(path: &Path, options: &Options<'_>) -> Result<Trace, OpenError> {
    with_content(path, |format, file| match format {
        Format::Sift => Ok(sift::read(file)?),
        Format::Nettrace => Ok(nettrace::read(file, !options.skip_events)?),
        Format::PerfData => {
            let (usual, written) = (Symbolizer::default(), file.metadata()?.modified().ok());
            let find_binary = &|module: &_| options.symbols.unwrap_or(&usual).find_binary(module);
            Ok(perf_data::read(
                file,
                perf_data::Options { with_events: !options.skip_events, written, find_binary },
            )?)
        }
        Format::Etl if options.totals_only => {
            let events = (!options.skip_events).then(|| options.only_events.cloned().unwrap_or_default());
            Ok(tracesift_etl::read_totals(&Reader::new(file)?, events.as_ref())?)
        }
        Format::Etl => {
            let events = if options.skip_events { Events::None } else { Events::All };
            Ok(tracesift_etl::read_trace(&Reader::new(file)?, events)?)
        }
    })
}

/// Opens an .etl file to be read record by record.
pub fn open_etl(path: &Path) -> Result<Reader, OpenError> {
    with_content(
        path,
        |format, file| if format == Format::Etl { Ok(Reader::new(file)?) } else { Err(Problem::NoEtl) },
    )
}

fn with_content<T>(
    path: &Path,
    read: impl FnOnce(Format, File) -> Result<T, Problem>,
) -> Result<T, OpenError> {
    let outcome = content(path).and_then(|(format, file)| read(format, file));
    outcome.map_err(|problem| OpenError { path: path.to_owned(), problem })
}

/// The trace that `path` is or holds, in a file that is positioned at its start.
fn content(path: &Path) -> Result<(Format, File), Problem> {
    if path.is_dir() {
        return Err(Problem::Folder);
    }
    let mut file = File::open(path)?;
    let start = read_start(&mut file)?;
    let (format, unpack) = (Format::of(&start), archive::unpacker(&start));
    if format.is_none() && unpack.is_none() {
        return Err(if start.is_empty() { Problem::Empty } else { Problem::NoTrace });
    }
    if file.metadata()?.is_file() {
        file.rewind()?;
    } else {
        file = spool(&start, &mut file)?;
    }
    match format {
        Some(format) => Ok((format, file)),
        None => unpack.map_or(Err(Problem::NoTrace), |unpack| unpack(file)),
    }
}

fn read_start(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(START_LEN).read_to_end(&mut start)?;
    Ok(start)
}

/// Copies a stream into a private file with no name, since readers seek.
fn spool(start: &[u8], rest: &mut dyn Read) -> io::Result<File> {
    let mut out = io::BufWriter::with_capacity(1 << 18, tempfile::tempfile()?);
    io::copy(&mut start.chain(rest), &mut out)?;
    let mut file = out.into_inner()?;
    file.rewind()?;
    Ok(file)
}
