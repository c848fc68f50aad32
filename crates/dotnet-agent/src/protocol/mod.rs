//! What the agent and the collector agree on. They meet in a *channel*, a folder that holds:
//!
//! | File | Writer | Content |
//! | --- | --- | --- |
//! | `switch` | collector | one shared word: the number of the running recording, or 0 |
//! | `collector` | collector | nothing; locked while a collector lives |
//! | `attacher` | collector | nothing; locked while an attached agent is to keep its probes in |
//! | `rewritten` | agent | what an attached agent has [`Rewritten`] for this recording |
//! | `KEY.alive` | agent | nothing; locked while the process lives, and made last |
//! | `KEY.names` | agent | [`Definition`]s, appended before their first use |
//! | `KEY.blocks` | agent | shared memory: [`Block`]s of events |
//! | `KEY.question`, `KEY.answer` | either | a [`Question`], and its [`Answer`] |
//!
//! Everything lives in files, so whatever a process has written outlasts its death.

mod blocks;
pub mod clock;
mod definitions;
mod mapping;
mod patterns;
mod questions;
mod settings;
pub mod tag;
pub mod wire;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

pub use blocks::*;
pub use definitions::*;
pub use mapping::*;
pub use patterns::*;
pub use questions::*;
pub use settings::*;

/// The class id under which the runtime asks for the agent.
pub const CLASS_ID: &str = "{7A1CE51F-7D07-4E37-9C41-5B0F6A2D83E4}";
/// The same, as it lies in memory.
pub const CLASS_ID_BYTES: [u8; 16] = *b"\x1f\xe5\x1c\x7a\x07\x7d\x37\x4e\x9c\x41\x5b\x0f\x6a\x2d\x83\xe4";
/// The environment variable that holds the channel's path.
pub const CHANNEL_VARIABLE: &str = "TRACESIFT_DOTNET_CHANNEL";
/// The environment variable that holds the [`Settings`].
pub const SETTINGS_VARIABLE: &str = "TRACESIFT_DOTNET_SETTINGS";
/// When set, the agent relies only on the runtime's documented, slower hooks.
pub const SLOW_HOOKS_VARIABLE: &str = "TRACESIFT_DOTNET_SLOW_HOOKS";

/// The HRESULTs with which the agent declines to attach.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Refusal {
    OldRuntime = 0xa000_0001,
    NoRejit,
    NoChannel,
}

/// The names of a channel's files, and the extensions of those that each process has.
pub mod file {
    pub const SWITCH: &str = "switch";
    pub const COLLECTOR: &str = "collector";
    pub const ATTACHER: &str = "attacher";
    pub const REWRITTEN: &str = "rewritten";
    pub const ALIVE: &str = "alive";
    pub const NAMES: &str = "names";
    pub const BLOCKS: &str = "blocks";
    pub const QUESTION: &str = "question";
    pub const ANSWER: &str = "answer";
}

/// Whether a process holds the lock on a file. The system releases it however that process ends.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The `alive` file of each process that has joined a channel, oldest first.
pub fn members(channel: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(channel).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut members: Vec<_> = paths.filter(|path| path.extension() == Some(file::ALIVE.as_ref())).collect();
    members.sort();
    members
}

/// Removes a process's files, given any one of them.
pub fn remove_member(member: &Path) {
    for extension in [file::ALIVE, file::NAMES, file::BLOCKS, file::QUESTION, file::ANSWER] {
        let _ = std::fs::remove_file(member.with_extension(extension));
    }
}

/// Removes what dead processes left, unless a collector may still want it.
pub fn tidy(channel: &Path) {
    if let Ok(collector) = File::open(channel.join(file::COLLECTOR))
        && collector.try_lock_shared().is_ok()
    {
        members(channel).iter().filter(|member| !is_locked(member)).for_each(|member| remove_member(member));
    }
}

/// Writes a file so that readers see all of it or none.
pub fn publish(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let draft = path.with_added_extension(format!("{}", std::process::id()));
    std::fs::write(&draft, content)?;
    std::fs::rename(draft, path)
}
