//! The `tracesift` executable. Each folder holds one group of commands.

mod catalog;
mod dotnet;
mod manual;
mod memory;
mod read;
mod record;
mod symbolize;
mod terminal;

use std::io::ErrorKind;

use self::terminal::{Output, style};

/// The process's exit status. Wider than a byte, because Windows' is.
type Status = i32;

/// Records only the processes you care about into one small file, and shows where their time went.
#[derive(clap::Parser)]
#[command(name = "tracesift", version, after_help = EXAMPLES)]
enum Command {
    #[command(flatten)]
    Record(record::Command),
    #[command(flatten)]
    Read(read::Command),
    #[command(flatten)]
    Symbolize(symbolize::Command),
    #[command(flatten)]
    Catalog(catalog::Command),
    #[command(flatten)]
    Dotnet(dotnet::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

const EXAMPLES: &str = "\
Examples:
  tracesift demo
  tracesift run python3 slow.py
  tracesift profile -t nginx --duration 30 -o nginx.sift
  tracesift view nginx.sift
  tracesift report --help";

fn main() {
    std::process::exit(run(record::arguments::parse()));
}

fn run(command: Command) -> Status {
    let outcome = match command {
        Command::Record(command) => command.run(),
        Command::Read(command) => command.run(),
        Command::Symbolize(command) => command.run(),
        Command::Catalog(command) => command.run(),
        Command::Dotnet(command) => command.run(),
        Command::Manual(command) => command.run(<Command as clap::CommandFactory>::command()),
    };
    outcome.unwrap_or_else(|error| {
        if reader_went_away(&error) {
            return 0;
        }
        // The message may quote a trace, and standard error may be closed.
        let mut output = Output::stderr();
        let _ = format!("tracesift: {error:#}").lines().try_for_each(|line| output.line(style::PLAIN, line));
        1
    })
}

fn reader_went_away(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        let json_kind = || cause.downcast_ref::<serde_json::Error>()?.io_error_kind();
        kind.or_else(json_kind) == Some(ErrorKind::BrokenPipe)
    })
}
