//! The folder in which tracesift keeps a user's state.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::os::user;

const FOLDER: &str = "tracesift";
const LAST_SAVED: &str = "last-saved.json";

/// The user's private folder, created on first use. `TRACESIFT_HOME` moves it.
pub fn home() -> Result<PathBuf> {
    let folder = chosen_home().or_else(|| Some(user::state_folder()?.join(FOLDER)));
    let folder = std::path::absolute(folder.context("this user has no home folder; set TRACESIFT_HOME")?)?;
    user::create_private_folder(&folder)
        .with_context(|| format!("cannot use {folder:?} (TRACESIFT_HOME chooses another folder)"))?;
    Ok(folder)
}

fn chosen_home() -> Option<PathBuf> {
    std::env::var_os("TRACESIFT_HOME").filter(|chosen| !chosen.is_empty()).map(PathBuf::from)
}

/// Notes the trace that a command without a file opens next. A user without a home does without.
pub fn remember_saved(path: &Path) {
    let remember = |home: &Path| {
        let note = serde_json::to_vec(std::path::absolute(path)?.as_os_str())?;
        // Replaced and never opened, so that a link or a pipe in its place has no effect.
        let (path, draft) = (home.join(LAST_SAVED), home.join(format!(".{}.part", std::process::id())));
        let written =
            user::create_private_file(&draft)?.write_all(&note).and_then(|()| fs::rename(&draft, path));
        anyhow::Ok(written.or_else(|_| fs::remove_file(draft))?)
    };
    let _ = home().and_then(|home| remember(&home));
    // The trace belongs to the user behind sudo, who will open it without.
    #[cfg(target_os = "linux")]
    if let Some(owner) = crate::account::Account::behind_sudo()
        && owner.home.is_absolute()
        && chosen_home().is_none()
    {
        use std::os::unix::fs::DirBuilderExt;
        let home = owner.home.join(user::STATE_FOLDER).join(FOLDER);
        owner.with_file_rights(|| {
            let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(&home);
            let _ = remember(&home);
        });
    }
}

/// The trace that this user saved last.
pub fn last_saved() -> Result<PathBuf> {
    let note = fs::read(home()?.join(LAST_SAVED)).ok();
    let path = note.and_then(|note| serde_json::from_slice::<OsString>(&note).ok());
    let path = PathBuf::from(path.context("no trace has been saved yet; name a file")?);
    ensure!(path.is_file(), "the last trace saved, {path:?}, is gone; name a file");
    Ok(path)
}
