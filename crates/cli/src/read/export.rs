//! `tracesift export`

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tracesift_formats::copy::subset;
use tracesift_formats::export::{self, ParquetTable};
use tracesift_query::{Query, Selection, Shape, Sources};
use tracesift_record::output::{Output, cannot_write, folder_of};
use tracesift_trace::sift;
use tracesift_viewer::Api;

use super::filters::{Filters, StackOptions};
use super::input::{Detail, Input};
use super::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::Progress;

pub const EXAMPLES: &str = "\
Examples:
  tracesift export app.sift --format collapsed
  tracesift export app.sift -o flame.svg --weight wait
  tracesift export customer.etl --process app.exe --symbols build -o app.sift
  tracesift export --format parquet monday.sift tuesday.sift -o fleet";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A `root;…;leaf COUNT` line for each stack (.folded, .collapsed, .txt)
    Collapsed,
    /// For `go tool pprof` (.pprof, .pb.gz)
    Pprof,
    /// For the Firefox Profiler (.firefox.json)
    Firefox,
    /// For speedscope (.speedscope.json)
    Speedscope,
    /// Trace events for Perfetto and Chrome: samples, waits and .NET calls over time (.trace.json)
    Chrome,
    /// A flame graph that zooms and searches (.svg)
    Svg,
    /// The viewer as one file, which needs no server (.html)
    Html,
    /// A table of samples (.parquet), or in a folder a data set of samples, waits and events
    Parquet,
    /// Our own file, with the names that were found (.sift)
    Sift,
}

const ENDINGS: &[(Format, &[&str])] = &[
    (Format::Collapsed, &[".folded", ".collapsed", ".txt"]),
    (Format::Pprof, &[".pprof", ".pprof.gz", ".pb.gz", ".pb"]),
    (Format::Firefox, &["firefox.json"]),
    (Format::Speedscope, &["speedscope.json", ".speedscope"]),
    (Format::Chrome, &["chrome.json", "trace.json"]),
    (Format::Svg, &[".svg"]),
    (Format::Html, &[".html", ".htm"]),
    (Format::Parquet, &[".parquet"]),
    (Format::Sift, &[".sift"]),
];

fn format_of(path: &Path) -> Option<Format> {
    let name = path.to_string_lossy().to_lowercase();
    ENDINGS
        .iter()
        .find(|(_, endings)| endings.iter().any(|ending| name.ends_with(ending)))
        .map(|&(format, _)| format)
}

#[derive(clap::Args)]
pub struct Options {
    /// A trace of any supported kind; several are written as one, or each into a Parquet data set
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// [default: by the output's extension; collapsed without -o]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write this file, not standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    symbols: SymbolOptions,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    stacks: StackOptions,
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        tracesift_record::output::remove_unfinished_on_signal();
        let output = self
            .output
            .as_deref()
            .filter(|path| !["-", "/dev/stdout"].iter().any(|name| path.as_os_str() == *name));
        let format = match (self.format, output) {
            (Some(format), _) => format,
            (None, None) => Format::Collapsed,
            (None, Some(path)) => format_of(path).with_context(|| {
                format!("the name {} does not tell the format; give --format", path.display())
            })?,
        };
        if let Some(folder) =
            output.filter(|path| format == Format::Parquet && (path.is_dir() || format_of(path).is_none()))
        {
            return self.files.iter().try_for_each(|file| self.add_to_data_set(file, folder));
        }
        let is_binary = matches!(format, Format::Pprof | Format::Parquet | Format::Sift);
        ensure!(
            output.is_some() || !is_binary || !io::stdout().is_terminal(),
            "this format is not text; give a file with -o"
        );
        let is_input = |path: &PathBuf| {
            self.files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == *path))
        };
        if let Some(path) = output.filter(|path| path.canonicalize().is_ok_and(|path| is_input(&path))) {
            bail!("{} is the trace itself; give another path with -o", path.display());
        }
        let output = output.map(Output::at).transpose()?;

        let least = match format {
            Format::Collapsed | Format::Svg => self.filters.detail(),
            Format::Sift => Detail::Everything,
            _ => Detail::Records,
        };
        let (input, query) = self.open(&self.files, self.stacks.detail(least))?;
        let is_shaped = query.shape != Shape::default() || !query.search.is_empty();
        ensure!(
            format != Format::Sift || !is_shaped,
            "a .sift file keeps stacks whole; filter it by process, thread or time"
        );
        let gaps = input.engine.gaps(&query.selection);
        let progress =
            output.as_ref().map(|output| Progress::start(&format!("Writing {}", output.path().display())));
        match output {
            Some(output) => written(output, |out| write(format, input, &query, out))?.keep()?,
            None => {
                let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
                write(format, input, &query, &mut out).and_then(|()| out.flush())?;
            }
        }
        drop(progress);
        Ok(notes::print_gaps(&gaps)?)
    }

    fn open(&self, files: &[PathBuf], detail: Detail) -> anyhow::Result<(Input, Query)> {
        let input = Input::open(files, &self.symbols, detail)?;
        let query = self.stacks.query(&self.filters, &input)?;
        Ok((input, query))
    }

    fn add_to_data_set(&self, file: &Path, folder: &Path) -> anyhow::Result<()> {
        let (Input { engine, name }, query) = self.open(&[file.to_owned()], Detail::Everything)?;
        let progress = Progress::start(&format!("Exporting {}", name.display()));
        let write_table = |table| {
            let path = folder.join(export::parquet_path(engine.trace(), table));
            std::fs::create_dir_all(folder_of(&path))
                .with_context(|| format!("cannot make folders in {}", folder.display()))?;
            written(Output::at(&path)?, |out| export::parquet(&engine, &query, table, out))
        };
        // All of a recording's tables change, or none does.
        let mut tables =
            ParquetTable::ALL.into_iter().map(write_table).collect::<anyhow::Result<Vec<_>>>()?;
        tables.iter_mut().try_for_each(Output::keep)?;
        drop(progress);
        Ok(notes::print_gaps_of(&name, engine.recording_gaps())?)
    }
}

fn written(
    output: Output,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> anyhow::Result<Output> {
    let mut out = BufWriter::with_capacity(1 << 16, output.file());
    // A network disk may only say that it is full when the data is forced out.
    let outcome = write(&mut out).and_then(|()| out.flush()).and_then(|()| output.file().sync_data());
    drop(out);
    outcome.map_err(|error| cannot_write(output.path(), error))?;
    Ok(output)
}

fn write(format: Format, input: Input, query: &Query, out: &mut (dyn Write + Send)) -> io::Result<()> {
    let (title, engine) = (input.title(), input.engine);
    let everything = Selection { weight: query.selection.weight, ..Selection::default() };
    match format {
        Format::Collapsed => export::collapsed(&engine, query, out),
        Format::Pprof => export::pprof(&engine, query, out),
        Format::Firefox => export::firefox(&engine, query, out),
        Format::Speedscope => export::speedscope(&engine, query, out),
        Format::Chrome => export::chrome(&engine, query, out),
        Format::Svg => export::svg(&engine, query, out),
        Format::Parquet => {
            export::parquet(&engine, query, ParquetTable::for_weight(query.selection.weight), out)
        }
        Format::Sift if query.selection == everything => sift::write(out, engine.trace()).map(drop),
        Format::Sift => sift::write(out, &subset(&engine, &query.selection)).map(drop),
        Format::Html => {
            let api = Api::new(title, engine, Sources::confined(Vec::new(), &[]));
            out.write_all(api.standalone_page(query).map_err(io::Error::other)?.as_bytes())
        }
    }
}
