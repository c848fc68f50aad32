//! `dotnet trace` and `dotnet watch`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracesift_dotnet::Settings;
use tracesift_record::Target;
use tracesift_record::launch::LaunchError;
use tracesift_record::session::{Host, Sessions, Taken};
use tracesift_record::signals::Signals;

use super::agent_options::{AgentOptions, command_text};
use super::attach;
use super::recording::{Finished, Recording};
use super::watcher::Watcher;
use crate::Status;
use crate::dotnet::filter_options::FilterOptions;
use crate::dotnet::places::{About, SessionChoice, new_channel, new_output};
use crate::dotnet::printer::PrintOptions;
use crate::terminal::{Progress, harmless, units, warn};

/// As for `tracesift run`: no status that a program is likely to end with.
const OWN_FAILURE: Status = 125;

pub const TRACE_EXAMPLES: &str = "\
With a command, this ends with the command's status, or 125 if nothing could be traced.

Examples:
  tracesift dotnet trace -o calls.sift -- dotnet app.dll
  tracesift dotnet trace --detailed --value-depth 2 --blacklist '*' --whitelist App -- dotnet App.dll
  tracesift dotnet trace -t 4312 --whitelist App --method 'Order.*' --duration 5
  tracesift dotnet trace --duration 5       the active session, for five seconds
  tracesift dotnet trace --global           the processes prepared with `dotnet env`";

pub const WATCH_EXAMPLES: &str = "\
All calls are saved, as by `dotnet trace`; the filters choose only what is printed. With --target,
--method also chooses what is traced.

Examples:
  tracesift dotnet watch --include '*Order*'
  tracesift dotnet watch --detailed --string-value '*.json' -- dotnet app.dll
  tracesift dotnet watch -t pwsh --detailed --method 'GetItemCommand.*'";

#[derive(clap::Args)]
struct Options {
    /// The .sift file to write, or its folder [default: a new name in this folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Stop recording after this long, such as 2.5, 500ms or 10m
    #[arg(long, value_name = "SECONDS", value_parser = crate::record::values::duration)]
    duration: Option<Duration>,
    /// The command to launch and trace with its children [default: the active session]
    #[arg(value_name = "COMMAND", trailing_var_arg = true, conflicts_with_all = ["session", "global"])]
    command: Vec<OsString>,
    /// Attach to a running process of .NET 8 or later, by its id or name
    #[arg(short, long, value_name = "PID|NAME", conflicts_with_all = ["command", "session", "global"])]
    target: Option<Target>,
    #[command(flatten)]
    session: SessionChoice,
    #[command(flatten)]
    agent: AgentOptions,
}

#[derive(clap::Args)]
pub struct TraceOptions {
    #[command(flatten)]
    trace: Options,
    /// Trace only the methods with this name or this Type.Method, with * and ?
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    method: Vec<String>,
}

impl TraceOptions {
    pub fn run(mut self) -> Result<Status> {
        self.trace.agent.methods = self.method;
        self.trace.run(None)
    }
}

#[derive(clap::Args)]
pub struct WatchOptions {
    #[command(flatten)]
    trace: Options,
    #[command(flatten)]
    print: PrintOptions,
    /// Print each method only once
    #[arg(long)]
    unique: bool,
    #[command(flatten)]
    filter: FilterOptions,
}

impl WatchOptions {
    pub fn run(mut self) -> Result<Status> {
        if self.trace.target.is_some() {
            self.trace.agent.methods = self.filter.needed_methods();
        }
        let filter = self.filter.filter();
        let mut watcher = Watcher::new(&filter, &self.print, self.unique);
        if !filter.values.is_empty() && !self.trace.is_detailed()? {
            warn("no value can match, because values are recorded only with --detailed");
        }
        let status = self.trace.run(Some(&mut watcher))?;
        watcher.finish().map(|()| status)
    }
}

impl Options {
    fn run(self, watcher: Option<&mut Watcher>) -> Result<Status> {
        if let Some(target) = &self.target {
            return self.trace_running(target, watcher).map(|()| 0);
        }
        if self.command.is_empty() {
            return self.trace_session(watcher).map(|()| 0);
        }
        Ok(self.trace_command(watcher).unwrap_or_else(|error| {
            eprintln!("tracesift: {error:#}");
            error.downcast_ref().map_or(OWN_FAILURE, LaunchError::shell_status)
        }))
    }

    /// The global session's processes each have their own settings, so it may be.
    fn is_detailed(&self) -> Result<bool> {
        if !self.command.is_empty() || self.target.is_some() {
            return Ok(self.agent.detailed);
        }
        self.session.live()?.session.map_or(Ok(true), |session| Ok(session.about::<About>()?.detailed))
    }

    fn trace_command(&self, watcher: Option<&mut Watcher>) -> Result<Status> {
        let workplace = claim_workplace()?;
        let channel = new_channel(workplace.folder())?;
        let launch = self.agent.launch(&self.command, &channel, false)?;
        let held = launch.hold()?;
        let name = launch.program().file_stem().unwrap_or_default().to_string_lossy();
        let output = new_output(self.output.as_deref(), &name, "sift")?;
        let recording = Recording::start(&channel, output, command_text(&self.command))?;
        let signals = Signals::catch();
        let mut child = held.release()?;
        let finished = recording.run(self.duration, watcher, |_| {
            signals.take().into_iter().for_each(|signal| child.pass_on(signal));
            child.status().is_some()
        });
        // Saved at once, since after --duration the program may run on for long.
        let saved = finished.and_then(|it| (it.totals.processes > 0).then(|| it.save(None)).transpose());
        let status = child.wait(&signals);
        if saved?.is_none() {
            eprintln!("tracesift: {}", self.agent.nothing_joined(&launch));
            return Ok(if status == 0 { OWN_FAILURE } else { status });
        }
        Ok(status)
    }

    fn trace_session(&self, watcher: Option<&mut Watcher>) -> Result<()> {
        ensure!(
            self.agent.settings() == Settings::default(),
            "what to trace is fixed when a process starts; give these options to `tracesift dotnet start` or \
             `dotnet env`, or name a command after `--`"
        );
        let live = self.session.live()?;
        let command = live.session.as_ref().map(|session| session.about::<About>()).transpose()?;
        let output = new_output(self.output.as_deref(), live.name(), "sift")?;
        let signals = Signals::catch();
        let recording =
            Recording::start(&live.channel, output, command.map(|it| it.command).unwrap_or_default())?;
        self.announce(&format!("the session {}", live.name()));
        let finished = self.record(recording, watcher, || {
            signals.take().is_some() || live.session.as_ref().is_some_and(|session| !session.is_running())
        })?;
        ensure!(
            finished.totals.processes > 0,
            "the session {:?} had no .NET process{}",
            live.name(),
            if live.session.is_none() {
                "; start one with the variables that `tracesift dotnet env` prints"
            } else {
                ""
            }
        );
        finished.save(Some(live.folder()))
    }

    fn trace_running(&self, target: &Target, watcher: Option<&mut Watcher>) -> Result<()> {
        let settings = self.agent.attach_settings()?;
        let process = attach::find(target)?;
        let output = new_output(self.output.as_deref(), &process.name, "sift")?;
        let attachment = attach::attach(&process)?;
        let progress = Progress::start("Preparing the methods");
        attachment.rewrite(settings)?;
        drop(progress);
        let first = attachment.rewritten()?;
        let signals = Signals::catch();
        let mut recording = Recording::start(attachment.channel(), output, process.name.clone())?;
        let methods = units::counted(first.methods, "method");
        self.announce(&format!("{methods} of {} (process {})", process.name, process.pid));
        if first.methods == 0 {
            warn("no method that is loaded now fits the options; those that load later will be traced");
        }
        attach::report(&first.left_alone, recording.info());
        let mut finished =
            self.record(recording, watcher, || signals.take().is_some() || !attachment.is_alive())?;
        let listed = first.left_alone.len();
        let all = attachment.rewritten().unwrap_or(first);
        attach::report(all.left_alone.get(listed..).unwrap_or_default(), finished.info());
        ensure!(
            all.methods + finished.totals.calls > 0,
            "no method of process {} could be traced; check --whitelist and --method",
            process.pid
        );
        if finished.totals.calls == 0 {
            warn(
                "no chosen method was called; a call that was running already keeps its old code, with the \
                 methods inlined there",
            );
        }
        finished.save(None)?;
        // After the saving, since a process that is stopped does not answer.
        drop(signals);
        if let Err(error) = attachment.revert() {
            warn(format!("the methods keep their probes for now: {error:#}"));
        }
        Ok(())
    }

    fn announce(&self, subject: &str) {
        eprintln!(
            "Recording {}{}",
            harmless(subject),
            if self.duration.is_some() { "" } else { " until Ctrl+C" }
        );
    }

    /// For a program that does not share the terminal.
    fn record(
        &self,
        recording: Recording,
        watcher: Option<&mut Watcher>,
        is_over: impl Fn() -> bool,
    ) -> Result<Finished> {
        let progress = watcher.is_none().then(|| Progress::start("Recording"));
        recording.run(self.duration, watcher, |calls| {
            progress.iter().for_each(|progress| progress.set_message(&units::counted(calls, "call")));
            is_over()
        })
    }
}

/// A private folder that goes away with its host or, after a crash, when it is next claimed.
fn claim_workplace() -> Result<Host> {
    let workplaces = Sessions::open("dotnet-runs")?;
    let mut number = 1;
    loop {
        match workplaces.claim(&number.to_string()) {
            Err(error) if error.is::<Taken>() => number += 1,
            claimed => return claimed,
        }
    }
}
