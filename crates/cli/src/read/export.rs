//! `tracesift export`

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use tracesift_formats::export;
use tracesift_record::output::{Output as OutputFile, cannot_write};

use super::filters::{Filters, StackOptions};
use super::{input, notes};
use crate::symbolize::SymbolOptions;
use crate::terminal::Output;

pub const EXAMPLES: &str = "\
Examples:
  tracesift export app.sift --format collapsed
  tracesift export app.sift --format collapsed --weight wait -o waits.folded";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One `root;…;leaf COUNT` line for each stack
    Collapsed,
}

#[derive(clap::Args)]
pub struct Options {
    /// A trace of any supported kind
    file: PathBuf,
    #[arg(long, ignore_case = true, default_value = "collapsed")]
    format: Format,
    /// Write this file, not standard output
    #[arg(short, long, value_name = "FILE")]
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
        let engine = input::open(&self.file, &self.symbols, self.stacks.events())?;
        let query = self.stacks.query(&self.filters, &engine, &self.file)?;
        let write = |out: &mut dyn Write| match self.format {
            Format::Collapsed => export::collapsed(&engine, &query, out).and_then(|()| out.flush()),
        };
        match &self.output {
            Some(path) => {
                let mut file = OutputFile::at(path)?;
                write(&mut BufWriter::new(file.file())).map_err(|error| cannot_write(path, error))?;
                file.keep()?;
            }
            None => write(&mut Output::stdout())?,
        }
        Ok(notes::print_gaps(&engine.gaps(&query.selection))?)
    }
}
