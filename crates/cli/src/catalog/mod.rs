//! The commands that list what can be recorded.

mod profiles;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List recording profiles, or explain what they record
    #[command(after_help = profiles::EXAMPLES)]
    Profiles(profiles::Options),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Profiles(options) => options.run(),
        }
        .map(|()| 0)
    }
}
