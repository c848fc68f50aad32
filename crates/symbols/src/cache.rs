//! Where tracesift keeps what it can fetch or work out again.

use std::path::PathBuf;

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

/// For root, a part of the path with which another user could later lead it elsewhere.
#[cfg(target_os = "linux")]
pub fn stranger_on_the_way(path: &std::path::Path) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    let is_open = |place: &std::path::Path| {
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
