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
#[command(defer = true)]
pub enum Command {
    /// Profile a command and its children, and show where their time went
    ///
    /// Saves a new .sift in the working folder, prints the hottest functions, and at a terminal opens the viewer.
    /// Ends with the command's status, or with 125 if tracesift itself failed.
    Run(foreground::Run),
    /// Profile a small built-in program, to see what tracesift shows
    Demo(demo::Demo),
    /// Record a command or running processes to a file
    ///
    /// Takes etwprof's command line, and @FILE for arguments kept in a file. Stops when the targets end, or on
    /// Ctrl+C. Ends with 0 when the trace was written.
    Profile(foreground::Profile),
    /// Start recording in the background
    ///
    /// Returns once it is recording, and records until `tracesift stop`. A name also catches processes that
    /// start later.
    Start(background::Start),
    /// Stop a background recording and save it
    ///
    /// Saves where `start` was told to, or else in the working folder. After a crash of the recorder it saves
    /// what was recorded until then.
    Stop(background::Stop),
    /// Save what a background recording has so far, and let it go on
    Snapshot(background::Snapshot),
    /// Show the background recordings
    Status(background::ShowStatus),
    /// Stop a background recording and discard it
    Cancel(background::Cancel),
    /// Say what this machine allows, and check a short real recording
    ///
    /// Ends with 1 if nothing can be recorded, and with 0 otherwise.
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
