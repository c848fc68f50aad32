//! The options that say what the agent traces. They are fixed when a process starts, or is attached to.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use tracesift_dotnet::analysis::Patterns;
use tracesift_dotnet::collect::{self, Channel};
use tracesift_dotnet::{ModuleFilter, ModulePattern, Settings, Transitions};
use tracesift_record::launch::Launch;
use tracesift_record::session::home;

#[derive(clap::Args)]
#[command(next_help_heading = "What to trace")]
pub struct AgentOptions {
    /// Also record arguments and results, which may hold secrets
    #[arg(long)]
    pub detailed: bool,
    /// How many levels of each value to record; 1 gives only the type of an object [default: 1]
    #[arg(long, value_name = "N", requires = "detailed", value_parser = clap::value_parser!(u32).range(1..=32))]
    value_depth: Option<u32>,
    /// Record a pointer's address, but not what it points to
    #[arg(long, requires = "detailed")]
    ignore_pointer_value: bool,
    /// Leave out a module: its name, '*part of its path*', or '*' for all
    #[arg(long, value_name = "MODULE", value_delimiter = ',')]
    blacklist: Vec<ModulePattern>,
    /// Trace a module even though a blacklist has it; with --target, trace no other
    #[arg(long, value_name = "MODULE", value_delimiter = ',')]
    whitelist: Vec<ModulePattern>,
    /// Also trace the framework's own modules
    #[arg(long)]
    ignore_default_blacklist: bool,
    /// Also record the transitions of traced modules to and from native code; slows the start
    #[arg(long)]
    transitions: bool,
    /// As --transitions, for all modules
    #[arg(long)]
    include_unknown_transitions: bool,
    /// Trace only the processes whose executable's path contains this text
    #[arg(long, visible_alias = "child-process", value_name = "TEXT")]
    pub target_process: Option<String>,
    /// Set by the commands that have the option, since `watch` shares it with its filters.
    #[arg(skip)]
    pub methods: Vec<String>,
}

impl AgentOptions {
    /// For a process outside a session.
    pub fn settings(&self) -> Settings {
        Settings {
            value_depth: if self.detailed { self.value_depth.unwrap_or(1) } else { 0 },
            follow_pointers: self.detailed && !self.ignore_pointer_value,
            transitions: match (self.include_unknown_transitions, self.transitions) {
                (true, _) => Transitions::All,
                (false, true) => Transitions::OfTracedModules,
                (false, false) => Transitions::None,
            },
            modules: ModuleFilter {
                blacklist: self.blacklist.clone(),
                whitelist: self.whitelist.clone(),
                ignore_default_blacklist: self.ignore_default_blacklist,
                only_whitelist: false,
            },
            methods: Patterns::new(&self.methods),
            target_process: self.target_process.clone().unwrap_or_default(),
            answers_questions: false,
        }
    }

    /// Compiling anew slows a running program for a while, so here a whitelist is all that is traced.
    pub fn attach_settings(&self) -> Result<Settings> {
        let mut settings = self.settings();
        ensure!(
            settings.transitions == Transitions::None && self.target_process.is_none(),
            "transitions and --target-process need a program that tracesift launches; leave them out with --target"
        );
        settings.modules.only_whitelist = !self.whitelist.is_empty();
        Ok(settings)
    }

    /// Unpacks the agent, and gives the variables that make a process join the channel.
    pub fn environment(&self, channel: &Channel, in_session: bool) -> Result<Vec<(String, OsString)>> {
        let settings = Settings { answers_questions: in_session, ..self.settings() };
        Ok(collect::environment(&collect::install(&home()?)?, channel, &settings))
    }

    pub fn launch(&self, command: &[OsString], channel: &Channel, in_session: bool) -> Result<Launch> {
        let mut launch = Launch::new(command.to_vec());
        collect::check_target(launch.program())?;
        let variables = self.environment(channel, in_session)?.into_iter();
        launch.environment = variables.map(|(name, value)| (name.into(), value)).collect();
        Ok(launch)
    }

    /// Explains why no process joined.
    pub fn nothing_joined(&self, launch: &Launch) -> String {
        match &self.target_process {
            Some(text) => {
                format!("no .NET process had {text:?} in the path of its executable; check --target-process")
            }
            None => format!(
                "{:?} started no .NET runtime that could be traced: it is not a .NET program, or is 32-bit, \
                 compiled with Native AOT or has diagnostics turned off. `tracesift run` profiles any program",
                launch.program()
            ),
        }
    }
}

pub fn command_text(command: &[OsString]) -> String {
    let words = tracesift_record::words::join(command.iter().map(|word| word.as_encoded_bytes()));
    String::from_utf8_lossy(&words).into_owned()
}
