//! Recording as root on another user's behalf.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tracesift_record::account::{Account, own_uid};
use tracesift_record::launch::Launch;
use tracesift_record::signals::Signals;

use crate::terminal::warn;

/// Whom `--as-user` means. Nobody if that is the user of this process.
pub fn target_user(name: Option<&str>) -> Result<Option<Account>> {
    let user = match name {
        Some(name) => Account::named(name).with_context(|| format!("there is no user {name:?}"))?,
        None if own_uid() != 0 => return Ok(None),
        None => {
            Account::behind_sudo().context("this is not run by sudo, so name the user: --as-user=NAME")?
        }
    };
    ensure!(own_uid() == 0 || user.uid == own_uid(), "only root can run a program as another user; use sudo");
    Ok(Some(user).filter(|user| user.uid != own_uid()))
}

/// Runs the viewer until a signal ends it. Neither it nor the browser needs root, and the file is the user's.
pub fn view_as(user: Account, path: PathBuf, signals: &Signals) {
    // The user may be unable to reach the executable by its own path.
    let command = vec!["/proc/self/exe".into(), "view".into(), "--".into(), path.into()];
    match (Launch { user: Some(user), ..Launch::new(command) }).hold().and_then(|held| held.release()) {
        Ok(mut viewer) => _ = viewer.wait(signals),
        Err(error) => warn(error),
    }
}
