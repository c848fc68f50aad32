//! The commands for background recordings.

mod save;
mod show;
mod start;

use anyhow::{Context, Result};
use tracesift_record::background::Background;

pub use self::save::{Snapshot, Stop};
pub use self::show::ShowStatus;
pub use self::start::Start;
use super::say;
use crate::Status;

#[derive(clap::Args)]
struct Choice {
    /// The recording's name, where there are several
    #[arg(long)]
    name: Option<String>,
}

impl Choice {
    fn find(&self) -> Result<Option<Background>> {
        Background::find(self.name.as_deref())
    }

    fn require(&self) -> Result<Background> {
        self.find()?.with_context(|| format!("{}; `tracesift start` begins one", self.absence()))
    }

    fn absence(&self) -> String {
        self.name.as_ref().map_or("no recording is running".into(), |name| {
            format!("no recording named {name:?} is running")
        })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracesift cancel\n  tracesift cancel --name web")]
pub struct Cancel {
    #[command(flatten)]
    choice: Choice,
}

impl Cancel {
    pub fn run(self) -> Result<Status> {
        match self.choice.find()? {
            Some(recording) => {
                let name = recording.name().to_owned();
                recording.cancel()?;
                say(format_args!("Discarded {name:?}."));
            }
            None => say(format_args!("Nothing to cancel: {}.", self.choice.absence())),
        }
        Ok(0)
    }
}
