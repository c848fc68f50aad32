//! Where tracesift keeps what it can fetch or work out again.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

pub fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });
    let chosen = chosen.map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("tracesift");
    // sudo and su may keep their caller's home, and that user must neither feed nor inherit root's files.
    #[cfg(target_os = "linux")]
    if stranger_on_the_way(&folder).is_some() {
        return Some("/root/.cache/tracesift".into());
    }
    Some(folder)
}

/// A private file, to be given the name `path` once it is whole.
pub fn new_file_for(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    NamedTempFile::new_in(folder)
}

pub fn remove_older(folder: &Path, age: Duration) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let written = entry.metadata().and_then(|metadata| metadata.modified());
        if written.is_ok_and(|written| written.elapsed().is_ok_and(|elapsed| elapsed > age)) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// For root, a part of the path with which another user could later lead it elsewhere.
#[cfg(target_os = "linux")]
pub fn stranger_on_the_way(path: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    let is_open = |place: &Path| {
        place.symlink_metadata().is_ok_and(|entry| {
            let is_shared = entry.is_dir() && entry.mode() & 0o002 != 0 && entry.mode() & libc::S_ISVTX == 0;
            entry.uid() != 0 || is_shared
        })
    };
    let real = path.ancestors().find_map(|place| place.canonicalize().ok()).filter(|_| is_root)?;
    // The root of a user namespace sees `/` as nobody's.
    let mut places = path.ancestors().chain(real.ancestors()).filter(|place| place.parent().is_some());
    places.find(|place| is_open(place)).map(PathBuf::from)
}
