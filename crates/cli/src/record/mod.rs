//! The commands that record.

pub mod arguments;
mod background;
mod demo;
#[cfg(windows)]
mod desktop;
mod destination;
mod doctor;
mod emulate;
mod foreground;
mod messages;
mod options;
mod status;
#[cfg(target_os = "linux")]
mod sudo;
pub mod values;

use self::messages::say;
use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(foreground::Run),
    Demo(demo::Demo),
    Profile(foreground::Profile),
    Start(background::Start),
    Stop(background::Stop),
    Snapshot(background::Snapshot),
    Status(background::ShowStatus),
    Cancel(background::Cancel),
    Doctor(doctor::Doctor),
    #[command(name = demo::WORKLOAD_COMMAND, hide = true)]
    DemoWorkload(demo::Workload),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Run(command) => Ok(command.run()),
            Self::Demo(command) => command.run(),
            Self::Profile(command) => Ok(command.run()),
            Self::Start(command) => Ok(command.run()),
            Self::Stop(command) => command.run(),
            Self::Snapshot(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Cancel(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::DemoWorkload(command) => Ok(command.run()),
        }
    }
}

/// Where recording needs rights that the user can grant at a prompt: the status of the run that had them.
fn run_with_rights() -> anyhow::Result<Option<Status>> {
    #[cfg(windows)]
    if !tracesift_etw::is_elevated() {
        return tracesift_record::elevation::run_elevated().map(Some);
    }
    Ok(None)
}
