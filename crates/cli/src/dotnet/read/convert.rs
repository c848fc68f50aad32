//! `dotnet export` and `dotnet import`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tracesift_dotnet::xml;
use tracesift_record::output::{Output, cannot_write};
use tracesift_trace::sift;

use super::input::{Input, SelectOptions, read_trace};
use crate::dotnet::places::{new_output, remember_trace};
use crate::terminal::{harmless, units};

pub const EXPORT_EXAMPLES: &str = "\
The XML has no times, exceptions, or names of parameters and fields: to keep those, copy the .sift file.

Examples:
  tracesift dotnet export calls.sift -o calls.gz
  tracesift dotnet export --called-from Checkout -o checkout.xml";

pub const IMPORT_EXAMPLES: &str = "\
The result becomes the last trace. `show`, `frames` and `methods` also read the XML directly.

Examples:
  tracesift dotnet import calls.gz -o calls.sift";

#[derive(clap::Args)]
pub struct ExportOptions {
    /// The .gz or .xml file to write, or its folder [default: a new name in this folder]
    #[arg(short, long, alias = "path", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Do not compress, as for a name that ends in .xml
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    select: SelectOptions,
}

#[derive(clap::Args)]
pub struct ImportOptions {
    /// DebugTools' .gz or .xml export
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The .sift file to write, or its folder [default: a new name in this folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn output_for(input: &Path, chosen: Option<&Path>, extension: &str) -> Result<Output> {
    let is_input = chosen.and_then(|path| path.canonicalize().ok()) == Some(input.canonicalize()?);
    ensure!(!is_input, "the output would replace the input, {}; give another name", input.display());
    new_output(chosen, &input.file_stem().unwrap_or_default().to_string_lossy(), extension)
}

impl ExportOptions {
    pub fn run(self) -> Result<()> {
        tracesift_record::output::remove_unfinished_on_signal();
        let extension = self.output.as_ref().and_then(|path| path.extension()).unwrap_or_default();
        ensure!(
            !extension.eq_ignore_ascii_case("sift"),
            "this writes DebugTools' XML; name a .gz or .xml file"
        );
        let raw = self.raw || extension.eq_ignore_ascii_case("xml");
        let opened = self.input.open()?;
        let mut output = output_for(&opened.path, self.output.as_deref(), if raw { "xml" } else { "gz" })?;
        let exported = xml::export(&opened.calls, &self.select.selection(&opened, true), output.file(), !raw);
        let count = exported.map_err(|error| match error.downcast() {
            Ok(cause) => cannot_write(output.path(), cause),
            Err(error) => opened.blame(error),
        })?;
        output.keep()?;
        eprintln!(
            "Saved {} to {}",
            units::counted(count, "call"),
            harmless(&output.path().to_string_lossy())
        );
        Ok(())
    }
}

impl ImportOptions {
    pub fn run(self) -> Result<()> {
        tracesift_record::output::remove_unfinished_on_signal();
        let trace = read_trace(&self.file)?;
        let mut output = output_for(&self.file, self.output.as_deref(), "sift")?;
        sift::write(output.file(), &trace).map_err(|cause| cannot_write(output.path(), cause))?;
        output.keep()?;
        remember_trace(output.path(), None);
        eprintln!("Saved {}", harmless(&output.path().to_string_lossy()));
        Ok(())
    }
}
