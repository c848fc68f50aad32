//! Creating a result file so that a failure harms nothing.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::os::user;

/// A file that only its user can read. Dropped before [`Output::keep`], it leaves no mark.
#[derive(Debug)]
pub struct Output {
    file: File,
    path: PathBuf,
    /// Where the file is until it is kept.
    provisional: Option<PathBuf>,
}

impl Output {
    /// A file at `path`. One that is already there stays as it is until this one is kept.
    pub fn at(path: &Path) -> Result<Self> {
        match Self::create(path.to_owned()) {
            Err(_) if path.symlink_metadata().is_ok() => Self::replacing(path),
            created => created.map_err(|cause| cannot_write(path, cause)),
        }
    }

    /// A new file in `folder`. A number is added to the stem if the name is taken.
    pub fn new_in(folder: &Path, stem: impl AsRef<OsStr>, extension: &str) -> Result<Self> {
        let mut attempt = 1;
        loop {
            let mut name = OsString::from(stem.as_ref());
            name.push(if attempt == 1 { format!(".{extension}") } else { format!("-{attempt}.{extension}") });
            match Self::create(folder.join(&name)) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => attempt += 1,
                created => return created.map_err(|cause| cannot_write(&folder.join(name), cause)),
            }
        }
    }

    fn create(path: PathBuf) -> io::Result<Self> {
        let file = user::create_private_file(&path)?;
        Ok(Self { file, provisional: Some(path.clone()), path })
    }

    fn replacing(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "cannot write {path:?}: it is not a regular file; give another path");
        File::options().write(true).open(path).map_err(|cause| cannot_write(path, cause))?;
        let path = if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
        let mut output = Self::new_in(folder_of(&path), ".tracesift", "part")
            .with_context(|| format!("cannot replace {path:?}"))?;
        output.path = path;
        Ok(output)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where the file is once it is kept.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the file in its place for good. Writing can go on.
    pub fn keep(&mut self) -> Result<()> {
        if let Some(provisional) = self.provisional.as_ref().filter(|&provisional| *provisional != self.path)
        {
            fs::rename(provisional, &self.path).map_err(|cause| cannot_write(&self.path, cause))?;
        }
        self.provisional = None;
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some(provisional) = &self.provisional {
            let _ = fs::remove_file(provisional);
        }
    }
}

/// The folder that holds `path`; empty for the working folder.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Names the file, the cause and the remedy of a failed write.
pub fn cannot_write(path: &Path, cause: io::Error) -> anyhow::Error {
    let remedy = match cause.kind() {
        ErrorKind::NotFound => "create its folder first",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or write to another disk",
        ErrorKind::FileTooLarge => "raise the limit on file size, or use --max-size",
        _ => "choose another place with -o",
    };
    anyhow!("cannot write {path:?}: {cause}; {remedy}")
}

/// etwprof's name for a file in `--outdir`, such as `app_exe[42]-2025-07-25(05-25-49)`. The time is UTC.
pub fn etwprof_stem(program: &str, pid: u32) -> String {
    format!("{}[{pid}]-{}", plain(program), jiff::Timestamp::now().strftime("%Y-%m-%d(%H-%M-%S)"))
}

/// A name that needs no quotes in a shell, such as `app-20250725-052549`. The time is UTC.
pub fn short_stem(program: &str) -> String {
    let program = plain(program.strip_suffix(".exe").unwrap_or(program));
    format!("{}-{}", program.trim_start_matches('-'), jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"))
}

/// A process chooses its own name, so only harmless characters of it reach a path.
fn plain(name: &str) -> String {
    const LONGEST: usize = 48;
    let harmless =
        |letter: char| if letter.is_alphanumeric() || "+-".contains(letter) { letter } else { '_' };
    name.chars().take(LONGEST).map(harmless).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn an_existing_file_changes_only_when_the_new_one_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.sift");
        fs::write(&path, "old").unwrap();
        Output::at(&path).unwrap().file().write_all(b"dropped").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");

        let mut output = Output::at(&path).unwrap();
        output.keep().unwrap();
        output.file().write_all(b"new").unwrap();
        drop(output);
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_generated_name_never_replaces_a_file() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.sift"), "old").unwrap();
        assert_eq!(
            Output::new_in(folder.path(), "a", "sift").unwrap().path(),
            folder.path().join("a-2.sift")
        );
    }

    #[test]
    fn a_process_name_cannot_leave_the_folder() {
        assert!(etwprof_stem("../a.exe", 42).starts_with("___a_exe[42]-"));
    }
}
