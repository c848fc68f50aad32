//! Files that belong to one user.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

fn own_uid() -> u32 {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// The user and group who ran sudo to get here.
fn sudo_user() -> Option<(u32, u32)> {
    let id = |name| std::env::var(name).ok()?.parse().ok();
    id("SUDO_UID").zip(id("SUDO_GID")).filter(|_| own_uid() == 0)
}

/// Creates a file that only the user can read. Under sudo that is the user who ran it.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    if let Some((user, group)) = sudo_user() {
        // Some file systems have no owners.
        let _ = fchown(&file, Some(user), Some(group));
    }
    Ok(file)
}

/// Creates a folder that only this user can enter, or checks that no one else controls the one there.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let folder = path.metadata()?;
    if folder.uid() != own_uid() || folder.mode() & 0o002 != 0 {
        return Err(io::Error::other("another user owns it, or can write to it"));
    }
    Ok(())
}

/// Where programs keep this user's state.
pub fn state_folder() -> Option<PathBuf> {
    // sudo may keep its caller's variables, and root must leave no folders in that home.
    if sudo_user().is_some() {
        return Some("/root/.local/state".into());
    }
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))
}
