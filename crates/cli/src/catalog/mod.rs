//! The commands that list what can be recorded.

mod counters;
mod profiles;
mod providers;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod machine;

use std::io::Write;

use crate::Status;
use crate::terminal::{Column, Output, Table};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the providers, tracepoints and probes that can be recorded
    #[command(after_help = providers::EXAMPLES)]
    Providers(providers::Options),
    /// List recording profiles, or explain what they record
    #[command(after_help = profiles::EXAMPLES)]
    Profiles(profiles::Options),
    /// List the CPU counters, or register more of them for Windows
    #[command(after_help = counters::EXAMPLES)]
    Counters(counters::Options),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Providers(options) => options.run(),
            Self::Profiles(options) => options.run(),
            Self::Counters(options) => options.run(),
        }
        .map(|()| 0)
    }
}

fn print_table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    let (mut table, mut output) = (Table::new(titles.map(Column::text)), Output::stdout());
    rows.for_each(|row| table.row(row));
    table.write(&mut output)?;
    Ok(output.flush()?)
}
