//! Files that belong to one user.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use tracesift_symbols::stranger_on_the_way;

use super::account::{Account, own_uid, sudo_ids};

/// Where programs keep their state, below a user's home.
pub const STATE_FOLDER: &str = ".local/state";

/// Creates a file that only the user can read. Under sudo that is the user who ran it.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    if let Some((user, group)) = sudo_ids() {
        // Some file systems have no owners.
        let _ = fchown(&file, Some(user), Some(group));
    }
    Ok(file)
}

/// Creates a folder that only this user can enter, or checks that no one else controls the one there.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let refuse_strangers = || match stranger_on_the_way(path) {
        Some(place) => Err(io::Error::other(format!("another user controls {place:?}, on the way to it"))),
        None => Ok(()),
    };
    refuse_strangers()?;
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    // A stranger may have been first to create a part in a folder such as /tmp.
    refuse_strangers()?;
    let folder = path.metadata()?;
    if folder.uid() != own_uid() || folder.mode() & 0o002 != 0 {
        return Err(io::Error::other("another user owns it, or can write to it"));
    }
    Ok(())
}

/// Where programs keep this user's state.
pub fn state_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(STATE_FOLDER)));
    // sudo and su may keep their caller's variables, and root must leave no folders in that home.
    let folder = folder.filter(|folder| stranger_on_the_way(folder).is_none());
    folder.or_else(|| Some(Account::with_uid(own_uid())?.home.join(STATE_FOLDER)))
}
