//! Files that must not outlive a failure, since half a result can pass for a whole one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that is removed when this is dropped, unless it was kept.
#[derive(Debug)]
pub(super) struct Provisional(PathBuf);

impl Provisional {
    pub fn new(path: PathBuf) -> Self {
        unfinished().push(path.clone());
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn keep(self) {
        unfinished().retain(|path| *path != self.0);
    }
}

impl Drop for Provisional {
    fn drop(&mut self) {
        for path in unfinished().extract_if(.., |path| *path == self.0) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Removes the unfinished files of a process that is about to end, and lets no other be kept.
pub fn remove_unfinished() {
    // The caller may have run out of memory while it held the lock itself.
    let patience = std::time::Duration::from_millis(1);
    let attempt = |_| UNFINISHED.try_lock().inspect_err(|_| std::thread::sleep(patience)).ok();
    if let Some(paths) = (0..100).find_map(attempt) {
        paths.iter().for_each(|path| _ = fs::remove_file(path));
        std::mem::forget(paths);
    }
}

/// Has Ctrl+C and the like remove them first. Call it before any thread starts, and launch no program after.
pub fn remove_unfinished_on_signal() {
    crate::signals::before_ending(remove_unfinished);
}
