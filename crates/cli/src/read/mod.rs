//! The commands that read a trace.

mod diff;
mod events;
mod export;
mod filters;
mod info;
mod input;
mod notes;
mod report;
mod view;

pub use filters::Filters;
pub use report::print_hottest;
pub use view::view;

use crate::Status;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Say what a trace holds, and what it lacks
    #[command(after_help = info::EXAMPLES)]
    Info(info::Options),
    /// Show where the time went: as a tree, a table or source lines
    #[command(after_help = report::EXAMPLES)]
    Report(report::Options),
    /// List the events of providers, tracepoints and probes
    #[command(after_help = events::EXAMPLES)]
    Events(events::Options),
    /// Open a trace in the browser
    #[command(after_help = view::EXAMPLES)]
    View(view::Options),
    /// Rank functions by their change between two traces
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Options),
    /// Write a trace in another format
    #[command(after_help = export::EXAMPLES)]
    Export(export::Options),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Info(options) => options.run(),
            Self::Report(options) => options.run(),
            Self::Events(options) => options.run(),
            Self::View(options) => options.run(),
            Self::Diff(options) => return options.run(),
            Self::Export(options) => options.run(),
        }
        .map(|()| 0)
    }
}
