//! The commands that trace and examine .NET method calls.

mod filter_options;
mod places;
mod printer;
mod read;
mod record;

use crate::Status;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Trace and examine the method calls of .NET programs
    #[command(subcommand, after_help = EXAMPLES)]
    Dotnet(Box<Dotnet>),
}

const EXAMPLES: &str = "\
Examples:
  tracesift dotnet trace --detailed -o calls.sift -- dotnet app.dll
  tracesift dotnet show calls.sift --string-value '*alice*'
  tracesift view calls.sift";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Dotnet {
    /// Record the calls of a command, or of a running process or a session until Ctrl+C
    #[command(after_help = record::trace::TRACE_EXAMPLES)]
    Trace(record::trace::TraceOptions),
    /// As trace, and print the matching calls as they begin
    #[command(after_help = record::trace::WATCH_EXAMPLES)]
    Watch(record::trace::WatchOptions),
    /// Launch a command in a session, with recording off
    #[command(after_help = record::start::EXAMPLES)]
    Start(record::start::Options),
    /// List the sessions
    #[command(after_help = record::sessions::LIST_EXAMPLES)]
    Sessions(record::sessions::ListOptions),
    /// End a session
    #[command(after_help = record::sessions::STOP_EXAMPLES)]
    Stop(record::sessions::StopOptions),
    /// Print the variables that make a process join the global session
    #[command(after_help = record::env::EXAMPLES)]
    Env(record::env::Options),
    /// Read a static field of a live session
    #[command(after_help = record::statics::EXAMPLES)]
    Static(record::statics::Options),
    /// Show the call tree, with values and durations
    #[command(after_help = read::show::EXAMPLES)]
    Show(read::show::Options),
    /// List calls, one a line
    #[command(after_help = read::frames::EXAMPLES)]
    Frames(read::frames::Options),
    /// List methods, with their counts and times
    #[command(after_help = read::methods::EXAMPLES)]
    Methods(read::methods::Options),
    /// List the exceptions that were thrown, and what became of them
    #[command(after_help = read::exceptions::EXAMPLES)]
    Exceptions(read::exceptions::Options),
    /// Write calls as DebugTools' XML
    #[command(after_help = read::convert::EXPORT_EXAMPLES)]
    Export(read::convert::ExportOptions),
    /// Turn DebugTools' XML into a .sift file
    #[command(after_help = read::convert::IMPORT_EXAMPLES)]
    Import(read::convert::ImportOptions),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        let Self::Dotnet(command) = self;
        match *command {
            Dotnet::Trace(options) => return options.run(),
            Dotnet::Watch(options) => return options.run(),
            Dotnet::Start(options) => options.run(),
            Dotnet::Sessions(options) => options.run(),
            Dotnet::Stop(options) => options.run(),
            Dotnet::Env(options) => options.run(),
            Dotnet::Static(options) => options.run(),
            Dotnet::Show(options) => options.run(),
            Dotnet::Frames(options) => options.run(),
            Dotnet::Methods(options) => options.run(),
            Dotnet::Exceptions(options) => options.run(),
            Dotnet::Export(options) => options.run(),
            Dotnet::Import(options) => options.run(),
        }
        .map(|()| 0)
    }
}
