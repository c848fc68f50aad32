//! The command that adds names to a recording, and the option that says where symbols are.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use anyhow::{Context, bail};
use tracesift_record::output;
use tracesift_symbols::{Downloaded, ModuleOutcome, Symbolizer, is_symbol_path};
use tracesift_trace::{ModuleKind, Trace, sift};

use crate::Status;
use crate::terminal::{Column, Output, Progress, Table, print_json, style, units, warn};

// For every command that names frames.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct SymbolOptions {
    /// Also look here for binaries, debug files and PDBs: a folder, a symbol store, one file, or a server's URL
    ///
    /// `srv*CACHE*URL` works too. The folders and servers in _NT_SYMBOL_PATH and DEBUGINFOD_URLS come after these.
    #[arg(long, value_name = "DIR|URL")]
    symbols: Vec<PathBuf>,
}

impl SymbolOptions {
    pub fn is_given(&self) -> bool {
        !self.symbols.is_empty()
    }

    pub fn symbolizer(&self) -> anyhow::Result<Symbolizer> {
        let mut symbolizer = Symbolizer::default();
        for path in &self.symbols {
            if let Some(list) = path.to_str().filter(|&text| is_symbol_path(text) && !path.exists()) {
                symbolizer.add_symbol_path(list, None);
                continue;
            }
            let opened = if path.is_dir() { path.read_dir().map(drop) } else { path.metadata().map(drop) };
            opened.with_context(|| format!("cannot search {}, which --symbols names", path.display()))?;
            symbolizer.folders.push(path.clone());
        }
        symbolizer.add_environment();
        Ok(symbolizer)
    }
}

/// Names the frames while showing progress, then tells of refused files and of servers that failed.
pub fn name_frames(symbolizer: &Symbolizer, trace: &mut Trace) -> Vec<ModuleOutcome> {
    let progress = Progress::start("Looking up names");
    let (working, finished) = std::sync::mpsc::channel::<()>();
    let outcomes = std::thread::scope(|scope| {
        let (progress, Downloaded { done, total }) = (&progress, &*symbolizer.downloaded);
        let show_downloads = move || {
            while finished.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                if let total @ 1.. = total.load(Ordering::Relaxed) {
                    progress.set_message(&format!("Downloading {} of symbols", units::bytes(total)));
                    progress.set(done.load(Ordering::Relaxed), total);
                }
            }
        };
        if !symbolizer.servers.is_empty() {
            scope.spawn(show_downloads);
        }
        let _working = working;
        symbolizer.name_frames(trace)
    });
    drop(progress);
    warn_of_refused_files(trace, &outcomes);
    for server in &symbolizer.servers {
        if let Some(failure) = server.failure() {
            warn(format!(
                "gave up on the symbol server {}: {failure}; check its address, then try again",
                server.name()
            ));
        }
    }
    outcomes
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add function names and source lines to a .sift file
    #[command(after_help = EXAMPLES)]
    Symbolize {
        /// The recording. It is replaced in one step, and only if it gains something
        file: PathBuf,
        #[command(flatten)]
        symbols: SymbolOptions,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
}

const EXAMPLES: &str = "\
Examples:
  tracesift symbolize customer.sift --symbols build/release
  tracesift symbolize customer.sift --symbols app.debug --symbols /mnt/symbol-store
  tracesift symbolize customer.sift --symbols https://symbols.example.com";

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        let Self::Symbolize { file, symbols, json } = self;
        output::remove_unfinished_on_signal();
        let symbolizer = symbols.symbolizer()?;
        let mut trace = read(&file)?;
        let outcomes = name_frames(&symbolizer, &mut trace);
        let improved: usize = outcomes.iter().map(|module| module.improved).sum();
        if improved > 0 {
            output::Output::revise(&file, |new| sift::write(BufWriter::new(new), &trace).map(drop))
                .with_context(|| format!("cannot replace {}, which is unchanged", file.display()))?;
        }
        if json {
            let modules: Vec<_> = outcomes.iter().map(|module| module_json(&trace, module)).collect();
            print_json(&serde_json::json!({ "improved": improved, "modules": modules }))?;
        } else {
            print_table(&trace, &outcomes)?;
            print_conclusion(&file, &trace, &outcomes, improved)?;
        }
        Ok(0)
    }
}

fn read(path: &Path) -> anyhow::Result<Trace> {
    crate::memory::blame(path);
    let name = path.display();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    let trace = match sift::read(&file) {
        Err(sift::ReadError::NotSift) => bail!(
            "{name} is not a .sift file, and only those hold names; give --symbols to the command that reads \
             it, or convert it with `tracesift export {name} --symbols DIR -o NAME.sift`"
        ),
        result => result.with_context(|| format!("cannot read {name}"))?,
    };
    // Replacing it would cut off a recorder that is still writing, or drop what follows the damage.
    if !trace.complete {
        bail!(
            "{name} is cut short, damaged or still being recorded; make a named copy with \
             `tracesift export {name} --symbols DIR -o NAME.sift`"
        );
    }
    Ok(trace)
}

/// Says which files looked right and were not, for the modules that still lack lines.
pub fn warn_of_refused_files(trace: &Trace, outcomes: &[ModuleOutcome]) {
    for module in outcomes.iter().filter(|module| module.with_lines == 0) {
        let name = trace.modules[module.id].name();
        for path in &module.refused {
            warn(format!(
                "{} is not of the build of {name} that was recorded, or is damaged",
                path.display()
            ));
        }
    }
}

fn module_json(trace: &Trace, outcome: &ModuleOutcome) -> serde_json::Value {
    let module = &trace.modules[outcome.id];
    serde_json::json!({
        "name": module.name(),
        "path": module.path,
        "build": tracesift_symbols::build_key(&module.identity),
        "addresses": outcome.frames,
        "named": outcome.named,
        "with_lines": outcome.with_lines,
        "improved": outcome.improved,
    })
}

fn print_table(trace: &Trace, outcomes: &[ModuleOutcome]) -> std::io::Result<()> {
    let numbers = ["Addresses", "Named", "With lines", "Improved"].map(Column::number);
    let mut table =
        Table::new([Column::text("Module")].into_iter().chain(numbers).chain([Column::text("Build")]));
    for outcome in outcomes {
        let module = &trace.modules[outcome.id];
        let counts = [outcome.frames, outcome.named, outcome.with_lines, outcome.improved];
        let counts = counts.map(|count| units::count(count as u64));
        let build = tracesift_symbols::build_key(&module.identity).unwrap_or_default();
        table.row([module.name().to_owned()].into_iter().chain(counts).chain([build]));
    }
    let mut output = Output::stdout();
    table.write(&mut output)?;
    output.flush()
}

fn print_conclusion(
    file: &Path,
    trace: &Trace,
    outcomes: &[ModuleOutcome],
    improved: usize,
) -> std::io::Result<()> {
    let lacks_lines = |module: &ModuleOutcome| {
        module.with_lines == 0 && trace.modules[module.id].kind != ModuleKind::LinuxKernel
    };
    let file = file.display();
    let text = match improved {
        0 if outcomes.iter().any(lacks_lines) => format!(
            "Nothing was added to {file}. Give --symbols the folder that itself holds the debug files or PDBs of the builds above."
        ),
        0 => format!("{file} already has all its names."),
        _ => format!("Added names or lines to {file} at {} of its addresses.", units::count(improved as u64)),
    };
    let mut output = Output::stderr();
    output.line(style::PLAIN, &text)?;
    output.flush()
}
