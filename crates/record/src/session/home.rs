//! The folder in which tracesift keeps a user's state.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::os::user;

const LAST_SAVED: &str = "last-saved.json";

/// The user's private folder, created on first use. `TRACESIFT_HOME` moves it.
pub fn home() -> Result<PathBuf> {
    let chosen = std::env::var_os("TRACESIFT_HOME").filter(|chosen| !chosen.is_empty());
    let folder = chosen.map(PathBuf::from).or_else(|| Some(user::state_folder()?.join("tracesift")));
    let folder = std::path::absolute(folder.context("this user has no home folder; set TRACESIFT_HOME")?)?;
    user::create_private_folder(&folder)
        .with_context(|| format!("cannot use {folder:?} (TRACESIFT_HOME chooses another folder)"))?;
    Ok(folder)
}

/// Notes the trace that a command without a file opens next. A user without a home does without.
pub fn remember_saved(path: &Path) {
    let remember = || {
        let note = serde_json::to_vec(std::path::absolute(path)?.as_os_str())?;
        anyhow::Ok(fs::write(home()?.join(LAST_SAVED), note)?)
    };
    let _ = remember();
}

/// The trace that this user saved last.
pub fn last_saved() -> Result<PathBuf> {
    let note = fs::read(home()?.join(LAST_SAVED)).ok();
    let path = note.and_then(|note| serde_json::from_slice::<OsString>(&note).ok());
    let path = PathBuf::from(path.context("no trace has been saved yet; name a file")?);
    ensure!(path.is_file(), "the last trace saved, {path:?}, is gone; name a file");
    Ok(path)
}
