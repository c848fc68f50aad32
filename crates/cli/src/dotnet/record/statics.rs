//! `dotnet static`.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tracesift_dotnet::Value;

use crate::dotnet::places::{About, SessionChoice};
use crate::terminal::{Output, print_json, style};

pub const EXAMPLES: &str = "\
The session must have been started with --detailed. The program pauses while the field is read.

Examples:
  tracesift dotnet static Cache.Entries --value-depth 3
  tracesift dotnet static Shop.Request.Current --tid 4312 --json";

#[derive(clap::Args)]
pub struct Options {
    /// Type.field, in any letter case, with or without the namespace
    #[arg(value_name = "FIELD")]
    name: String,
    /// The process to ask, if the session has several
    #[arg(long)]
    pid: Option<u32>,
    /// The thread whose copy of a thread-static field to read
    #[arg(long, alias = "thread-id")]
    tid: Option<u32>,
    /// How many levels of the value to read; 1 gives only the type of an object
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=32))]
    value_depth: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionChoice,
}

#[derive(Serialize)]
struct Field<'a> {
    name: &'a str,
    value: &'a Value<'a>,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let live = self.session.live()?;
        if let Some(session) = &live.session {
            ensure!(
                session.about::<About>()?.detailed,
                "fields can be read only in a session started with --detailed"
            );
        }
        let pid = match (self.pid, &live.channel.processes()[..]) {
            (Some(pid), _) | (None, &[(pid, _)]) => pid,
            (None, []) => bail!("the session {:?} has no .NET process", live.name()),
            (None, several) => {
                let pids: Vec<String> = several.iter().map(|(pid, _)| pid.to_string()).collect();
                bail!("the session has several .NET processes ({}); choose one with --pid", pids.join(", "))
            }
        };
        let name = self.name.trim();
        live.channel.read_static(pid, (name, self.tid.unwrap_or(0), self.value_depth), |value| {
            if self.json {
                return print_json(&Field { name, value });
            }
            let mut output = Output::stdout();
            output.line(style::PLAIN, &value.to_string())?;
            Ok(output.flush()?)
        })?
    }
}
