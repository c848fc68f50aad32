//! Gets probes into a running process, and out again.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracesift_dotnet_agent::protocol::{Question, Rewritten, Settings, file, is_locked, members};

use super::channel::{ask, take_turn};
use super::{Channel, install};

/// While this lives, the process keeps its probes. It takes them out by itself if this one is killed.
pub struct Attachment {
    channel: Channel,
    member: PathBuf,
    _turn: File,
}

impl Attachment {
    /// `identity` tells the process from all that have had its id. The agent cannot leave a process, so
    /// `load` is only called if it is not there yet, with its path and the data to give it.
    pub fn new(home: &Path, identity: &str, load: impl FnOnce(&str, &[u8]) -> Result<()>) -> Result<Self> {
        let agent = install(home)?;
        let parent = home.join("dotnet-attached");
        // An agent of another build of tracesift may speak another protocol.
        let name = format!("{identity}-{}", agent.file_stem().unwrap_or_default().display());
        let (channel, turn) = {
            std::fs::create_dir_all(&parent).with_context(|| format!("cannot create {parent:?}"))?;
            let sweeping = File::create(parent.with_extension("lock"))?;
            sweeping.lock()?;
            remove_ended(&parent);
            let channel = Channel::open(parent.join(name))?;
            let turn = File::create(channel.folder().join(file::ATTACHER))?;
            take_turn(&turn).map(|()| (channel, turn))?
        };
        let resident = || members(channel.folder()).into_iter().find(|member| is_locked(member));
        if resident().is_none() {
            let text = |path: &Path| {
                path.to_str()
                    .map(String::from)
                    .with_context(|| format!("{path:?} is not Unicode; set TRACESIFT_HOME"))
            };
            load(&text(&agent)?, text(channel.folder())?.as_bytes())?;
        }
        let member = resident().context("the process ended while tracesift attached to it")?;
        Ok(Self { channel, member, _turn: turn })
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    pub fn is_alive(&self) -> bool {
        is_locked(&self.member)
    }

    /// Puts probes into the chosen methods, and into those of modules that load later.
    pub fn rewrite(&self, settings: Settings) -> Result<()> {
        let _ = std::fs::remove_file(self.channel.folder().join(file::REWRITTEN));
        ask(&self.member, &Question::Rewrite(settings)).map(drop)
    }

    /// Gives the methods their own code back.
    pub fn revert(&self) -> Result<()> {
        ask(&self.member, &Question::Revert)
            .map(drop)
            .or_else(|error| if self.is_alive() { Err(error) } else { Ok(()) })
    }

    /// All since `rewrite`.
    pub fn rewritten(&self) -> Result<Rewritten> {
        let path = self.channel.folder().join(file::REWRITTEN);
        let report = std::fs::read(&path).ok().and_then(|bytes| Rewritten::from_bytes(&bytes));
        report.with_context(|| format!("the agent could not write {path:?}; free space on that disk"))
    }
}

fn remove_ended(parent: &Path) {
    for folder in parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !is_locked(&folder.join(file::ATTACHER))
            && !members(&folder).iter().any(|member| is_locked(member))
        {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}
