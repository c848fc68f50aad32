//! From `--output`, `--outdir` and `--compress` to a destination.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use tracesift_record::output::folder_of;
use tracesift_record::{Destination, Format, Place};

use super::values::expand_variables;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// The file to write: .sift, .etl, or .7z with --compress=7z
    #[arg(short, long, value_name = "FILE", value_parser = PathBufValueParser::new().map(expand_variables))]
    output: Option<PathBuf>,
    /// Write a file in this folder, named for the target and the time
    #[arg(long, value_name = "DIR", value_parser = PathBufValueParser::new().map(expand_variables))]
    #[arg(conflicts_with = "output")]
    outdir: Option<PathBuf>,
    /// How to compress the file [default: etw]
    #[arg(long, value_name = "HOW")]
    compress: Option<Compression>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Compression {
    /// A plain .etl; a .sift is always compressed
    Off,
    /// The format's own compression
    Etw,
    /// Pack the file into a .7z archive
    #[value(name = "7z")]
    SevenZip,
}

/// What a recording can be written as.
#[derive(Clone, Copy, PartialEq)]
pub enum Formats {
    /// Only ETW's events make an .etl.
    SiftOnly,
    PreferSift,
    PreferEtl,
}

impl Formats {
    /// For a live recording on this system.
    pub fn live(preferred: Self) -> Self {
        if cfg!(windows) { preferred } else { Self::SiftOnly }
    }
}

impl OutputOptions {
    pub fn names_place(&self) -> bool {
        self.output.is_some() || self.outdir.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.names_place() && self.compress.is_none()
    }

    pub fn names_folder(&self) -> bool {
        self.outdir.is_some()
    }

    pub fn destination(&self, formats: Formats, keep_unpacked: bool) -> Result<Destination> {
        let archive = self.compress == Some(Compression::SevenZip);
        let etl = Format::Etl { compressed: matches!(self.compress, None | Some(Compression::Etw)) };
        let mut format = if formats == Formats::PreferEtl { etl } else { Format::Sift };
        let place = match (&self.output, &self.outdir) {
            (Some(path), _) => {
                ensure!(!path.is_dir(), "{path:?} is a folder; name a file, or use --outdir");
                ensure!(path.is_file() || !path.exists(), "{path:?} is not a regular file; name another");
                let path = with_extension(path, archive, format)?;
                let inner = if archive { path.with_extension("") } else { path.clone() };
                match extension(&inner).as_deref() {
                    Some("sift") => format = Format::Sift,
                    Some("etl") if formats == Formats::SiftOnly => {
                        bail!(
                            "cannot write {path:?}: an .etl holds ETW events, which only Windows records; name a .sift file"
                        )
                    }
                    Some("etl") => format = etl,
                    _ => {}
                }
                require_folder(folder_of(&path))?;
                Place::File(path.into())
            }
            (None, Some(folder)) => {
                require_folder(folder)?;
                Place::Folder(folder.into())
            }
            (None, None) => Place::Here,
        };
        Ok(Destination { place, format, archive, keep_unpacked })
    }
}

/// Adds the extension if there is none, and refuses one that belies the content.
fn with_extension(path: &Path, archive: bool, format: Format) -> Result<PathBuf> {
    let ends_with_separator = path.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!ends_with_separator, "{path:?} names a folder; name a file, or use --outdir");
    match (extension(path).as_deref(), archive) {
        (None, _) => Ok(path.with_extension(if archive { "7z" } else { format.extension() })),
        (Some("7z"), true) | (Some("sift" | "etl"), false) => Ok(path.to_owned()),
        (Some("7z"), false) => bail!("{path:?} names an archive; add --compress=7z"),
        (Some(_), true) => bail!("with --compress=7z the output must end in .7z, which {path:?} does not"),
        (Some(_), false) => {
            bail!("the output's extension picks its format, so {path:?} must end in .sift or .etl")
        }
    }
}

fn extension(path: &Path) -> Option<String> {
    path.extension().map(|extension| extension.to_string_lossy().to_ascii_lowercase())
}

fn require_folder(folder: &Path) -> Result<()> {
    ensure!(
        folder.as_os_str().is_empty() || folder.is_dir(),
        "there is no folder {folder:?}; create it first"
    );
    Ok(())
}
