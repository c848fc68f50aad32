//! `dotnet sessions` and `dotnet stop`.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use tracesift_dotnet::analysis::Patterns;
use tracesift_dotnet::collect::Channel;
use tracesift_record::process;

use crate::dotnet::places::{self, About, Request, SessionChoice, State};
use crate::terminal::{Column, Output, Table, harmless, print_json};

pub const LIST_EXAMPLES: &str = "\
Examples:
  tracesift dotnet sessions
  tracesift dotnet sessions --all --name '*pwsh*' --json";

pub const STOP_EXAMPLES: &str = "\
Examples:
  tracesift dotnet stop                     the program goes on, and can no longer be traced
  tracesift dotnet stop --session 2 --kill";

#[derive(clap::Args)]
pub struct ListOptions {
    /// Also the sessions that have ended
    #[arg(short, long, alias = "force")]
    all: bool,
    /// Only sessions whose name or command fits, with * and ?
    #[arg(long, value_name = "PATTERN")]
    name: Vec<String>,
    /// Only the sessions of these processes
    #[arg(long, alias = "id", value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only sessions in this state
    #[arg(long, value_name = "STATUS", ignore_case = true, value_delimiter = ',')]
    status: Vec<State>,
    /// Only sessions of this type
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    kind: Option<Kind>,
    /// The same as --type global
    #[arg(long, conflicts_with = "kind")]
    global: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Normal,
    Global,
}

#[derive(Serialize)]
struct Row {
    name: String,
    #[serde(rename = "type")]
    kind: Kind,
    status: State,
    recording: bool,
    pid: u32,
    command: String,
    last_trace: Option<String>,
}

impl ListOptions {
    pub fn run(self) -> Result<()> {
        let mut rows = rows()?;
        let (names, kind) = (Patterns::new(&self.name), self.kind.or(self.global.then_some(Kind::Global)));
        rows.retain(|row| {
            let by_default = self.status.is_empty() && (self.all || row.status == State::Active);
            (by_default || self.status.contains(&row.status))
                && (names.is_empty() || names.hit(&[&row.name, &row.command]))
                && (self.pid.is_empty() || self.pid.contains(&row.pid))
                && kind.is_none_or(|kind| kind == row.kind)
        });
        if self.json {
            return print_json(&serde_json::json!({ "sessions": rows }));
        }
        if rows.is_empty() {
            eprintln!("No sessions; `tracesift dotnet start -- COMMAND` begins one");
            return Ok(());
        }
        let [name, status, command, last] = ["Session", "Status", "Command", "Last trace"].map(Column::text);
        let mut table = Table::new([name, status, Column::number("PID"), command, last]);
        for row in rows {
            let status = row.status.to_possible_value().map(|value| value.get_name().to_owned());
            let status = if row.recording { "recording".into() } else { status.unwrap_or_default() };
            table.row([
                row.name,
                status,
                row.pid.to_string(),
                row.command,
                row.last_trace.unwrap_or_default(),
            ]);
        }
        let mut output = Output::stdout();
        table.write(&mut output)?;
        Ok(output.flush()?)
    }
}

/// A row for each session, and one for each process of the global session.
fn rows() -> Result<Vec<Row>> {
    let row = |name: &str, kind, status, (pid, command), channel: &Channel, folder: &Path| Row {
        name: name.into(),
        kind,
        status,
        recording: channel.is_being_collected(),
        pid,
        command,
        last_trace: places::last_trace_in(folder).map(|path| path.to_string_lossy().into()),
    };
    let mut rows = Vec::new();
    for session in places::sessions()?.list()? {
        let About { pid, command, channel, .. } = session.about()?;
        let (state, channel) = (places::state(&session), Channel::at(channel.into()));
        rows.push(row(session.name(), Kind::Normal, state, (pid, command), &channel, session.folder()));
    }
    let global = places::global_channel()?;
    let processes = global.processes().into_iter();
    rows.extend(
        processes
            .map(|process| row("global", Kind::Global, State::Active, process, &global, global.folder())),
    );
    Ok(rows)
}

#[derive(clap::Args)]
pub struct StopOptions {
    #[command(flatten)]
    session: SessionChoice,
    /// Also kill the program and its .NET children
    #[arg(long)]
    kill: bool,
}

impl StopOptions {
    pub fn run(self) -> Result<()> {
        let live = self.session.live()?;
        if let Some(session) = &live.session {
            session.ask::<()>(&Request::Stop { kill: self.kill })?;
        } else {
            if self.kill {
                kill_members(&live.channel);
            }
            live.channel.end_recording();
        }
        let program = if self.kill { "was killed" } else { "goes on" };
        eprintln!("Stopped the session {}; what it traced {program}", harmless(live.name()));
        Ok(())
    }
}

/// Kills the .NET processes of a channel, and gives them a moment to go.
pub fn kill_members(channel: &Channel) {
    for process in channel.processes().into_iter().filter_map(|(pid, _)| process::find(pid)) {
        if channel.has_process(process.pid) {
            let _ = process::kill(&process);
        }
    }
    let killed = Instant::now();
    while !channel.processes().is_empty() && killed.elapsed() < Duration::from_secs(5) {
        std::thread::sleep(Duration::from_millis(5));
    }
}
