//! Creating a result file so that a failure harms nothing.

mod names;
mod provisional;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

pub use self::names::{etwprof_stem, short_stem};
use self::names::{first_free, short_name};
use self::provisional::Provisional;
pub use self::provisional::{remove_unfinished, remove_unfinished_on_signal};
use crate::os::user;

/// A file that only its user can read. Dropped before [`Output::keep`], it leaves no mark.
#[derive(Debug)]
pub struct Output {
    file: File,
    /// Where the file is until it is kept. That path goes through `location`, so this is dropped first.
    provisional: Option<Provisional>,
    location: Location,
    /// Where the file that was in its place waits, after [`Output::publish`].
    displaced: Option<PathBuf>,
}

/// A path with its links followed.
#[derive(Debug)]
struct Location {
    /// As the user knows it.
    given: PathBuf,
    real: PathBuf,
    /// What `real` goes through.
    _folder: Option<File>,
}

impl Location {
    fn new(path: &Path) -> io::Result<Self> {
        let given = path.to_owned();
        #[cfg(target_os = "linux")]
        if crate::account::own_uid() == 0 && Path::new("/proc/self").exists() {
            let (real, folder) = crate::os::links::follow(path)?;
            return Ok(Self { given, real, _folder: Some(folder) });
        }
        let real = if path.is_symlink() { path.canonicalize()? } else { given.clone() };
        Ok(Self { given, real, _folder: None })
    }

    /// Creates a file in the same folder, and gives its real path.
    fn create_beside(&self, stem: &OsStr, extension: &str) -> io::Result<(File, PathBuf)> {
        let create = |name| {
            let path = self.real.with_file_name(name);
            Ok((user::create_private_file(&path)?, path))
        };
        first_free(stem, extension, create)
    }
}

impl Output {
    /// A file at `path`. One that is already there stays as it is until this one is kept.
    pub fn at(path: &Path) -> Result<Self> {
        match Self::create(path) {
            Err(_) if path.symlink_metadata().is_ok() => Self::replacing(path),
            created => created.map_err(|cause| cannot_write(path, cause)),
        }
    }

    /// A new file in `folder`. A number is added to the stem if the name is taken.
    pub fn new_in(folder: &Path, stem: impl AsRef<OsStr>, extension: &str) -> Result<Self> {
        first_free(stem.as_ref(), extension, |name| Self::create(&folder.join(name)))
            .map_err(|cause| cannot_write(&folder.join(stem.as_ref()).with_added_extension(extension), cause))
    }

    fn create(path: &Path) -> io::Result<Self> {
        if path.is_symlink() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let location = Location::new(path)?;
        let file = user::create_private_file(&location.real)?;
        Ok(Self {
            file,
            provisional: Some(Provisional::new(location.real.clone())),
            displaced: None,
            location,
        })
    }

    fn replacing(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "cannot write {path:?}: it is not a regular file; give another path");
        let prepare = || {
            let location = Location::new(path)?;
            // A rename would also replace a file that is protected from writing.
            File::options().read(true).write(true).open(&location.real)?;
            Self::beside(location)
        };
        prepare().map_err(|cause| cannot_write(path, cause))
    }

    /// Replaces a file in one step. The new one has its owner and mode, even if that forbids writing.
    pub fn revise(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let mut output = Self::beside(Location::new(path)?)?;
        write(&output.file)?;
        let old = output.location.real.metadata()?;
        // Only root may give a file away, and only root would otherwise take it from its owner.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(&output.file, Some(old.uid()), Some(old.gid()));
        }
        output.file.set_permissions(old.permissions())?;
        output.file.sync_all()?;
        output.move_into_place()
    }

    fn beside(location: Location) -> io::Result<Self> {
        let (file, provisional) = location.create_beside(".tracesift".as_ref(), "part")?;
        Ok(Self { file, location, provisional: Some(Provisional::new(provisional)), displaced: None })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where the file is once it is kept.
    pub fn path(&self) -> &Path {
        &self.location.given
    }

    /// Puts the file in its place for good. Writing can go on.
    pub fn keep(&mut self) -> Result<()> {
        self.move_into_place().map_err(|cause| cannot_write(self.path(), cause))?;
        if let Some(displaced) = self.displaced.take() {
            let _ = fs::remove_file(displaced);
        }
        Ok(())
    }

    /// Puts an unfinished file in its place, where it is found if this process is killed. What was there
    /// waits as `NAME.old` for [`Output::keep`] or [`Output::give_way`].
    pub(crate) fn publish(&mut self) -> Result<()> {
        let mut publish = || {
            let real = &self.location.real;
            if self.provisional.as_ref().is_some_and(|provisional| provisional.path() != real) {
                let (_, displaced) = self.location.create_beside(&short_name(real.file_name()), "old")?;
                fs::rename(real, &displaced).or_else(|_| fs::remove_file(&displaced))?;
                self.displaced = Some(displaced);
            }
            self.move_into_place()
        };
        publish().map_err(|cause| cannot_write(self.path(), cause))
    }

    /// Moves a file that cannot be finished aside, if it displaced another. Gives its path.
    pub(crate) fn give_way(&mut self) -> PathBuf {
        let (location, displaced) = (&self.location, self.displaced.take());
        let swap = || {
            let (displaced, mut stem) = (displaced?, short_name(location.real.file_stem()));
            stem.push("-incomplete");
            let (_, aside) = location.create_beside(&stem, location.real.extension()?.to_str()?).ok()?;
            fs::rename(&location.real, &aside).ok()?;
            let _ = fs::rename(displaced, &location.real);
            if location.given.is_symlink() {
                aside.canonicalize().ok()
            } else {
                Some(location.given.with_file_name(aside.file_name()?))
            }
        };
        swap().unwrap_or_else(|| location.given.clone())
    }

    /// Removes the file, also after it was kept.
    pub(crate) fn discard(mut self) {
        self.provisional.get_or_insert_with(|| Provisional::new(self.location.real.clone()));
    }

    fn move_into_place(&mut self) -> io::Result<()> {
        if let Some(path) =
            self.provisional.as_ref().map(Provisional::path).filter(|&path| path != self.location.real)
        {
            fs::rename(path, &self.location.real)?;
        }
        self.provisional.take().into_iter().for_each(Provisional::keep);
        Ok(())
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
    fn a_failed_revision_leaves_only_the_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.sift");
        fs::write(&path, "old").unwrap();
        let half = |mut file: &File| file.write_all(b"ne").and(Err(ErrorKind::StorageFull.into()));
        assert!(Output::revise(&path, half).is_err());
        assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".into(), 1));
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
}
