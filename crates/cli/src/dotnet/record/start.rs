//! `dotnet start`, and the background process that hosts a session.
//!
//! The host only looks after the program. Calls are collected by whoever runs `dotnet trace`.

use std::ffi::OsString;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use tracesift_dotnet::collect::Channel;
use tracesift_record::launch::Child;
use tracesift_record::session::{Host, Sessions, Starter, Taken, detach};
use tracesift_record::signals::Signals;
use tracesift_record::wait;

use super::agent_options::{AgentOptions, command_text};
use super::sessions::kill_members;
use crate::dotnet::places::{self, About, Request, State};
use crate::terminal::{harmless, warn};

/// How long the program has to start its runtime before `start` returns with a warning.
const JOINING_TIME: Duration = Duration::from_secs(10);
/// An ended session holds no more than the path of its last trace.
const ENDED_SESSIONS_KEPT: usize = 20;

pub const EXAMPLES: &str = "\
Examples:
  tracesift dotnet start --detailed -- dotnet server.dll
  tracesift dotnet trace --duration 5
  tracesift dotnet stop";

#[derive(clap::Args)]
pub struct Options {
    /// The session's name [default: the first free number]
    #[arg(short, long, visible_alias = "name", value_name = "NAME")]
    session: Option<String>,
    /// The command to launch. It keeps this command's output streams
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    agent: AgentOptions,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let (name, pid, joined): (String, u32, bool) = detach(|starter| self.host(starter))?.greeting()?;
        if !joined {
            warn("the program has started no .NET runtime yet; it is traced if it does");
        }
        eprintln!(
            "Started process {pid} in the session {}; record it with `tracesift dotnet trace`",
            harmless(&name)
        );
        Ok(())
    }

    fn claim(&self, sessions: &Sessions) -> Result<(String, Host)> {
        let mut ended = sessions.list()?;
        ended.retain(|session| !session.is_running());
        ended.sort_by_key(|session| {
            std::cmp::Reverse(session.about::<About>().map(|about| about.started).ok())
        });
        for (age, session) in ended.iter().enumerate() {
            if age >= ENDED_SESSIONS_KEPT || self.session.as_deref() == Some(session.name()) {
                let _ = session.wait_for_end().and_then(|ended| ended.remove());
            }
        }
        let mut number = 1;
        loop {
            let name = self.session.clone().unwrap_or_else(|| number.to_string());
            match sessions.claim(&name) {
                Err(error) if error.is::<Taken>() && self.session.is_none() => number += 1,
                claimed => return claimed.map(|host| (name, host)),
            }
        }
    }

    fn host(&self, starter: &mut Starter) -> Result<()> {
        let (name, mut host) = self.claim(&places::sessions()?)?;
        let channel = places::new_channel(host.folder())?;
        let launch = self.agent.launch(&self.command, &channel, true)?;
        let held = launch.hold()?;
        let signals = Signals::catch();
        let mut child = held.release()?;
        let launched = Instant::now();
        while !channel.has_members() && launched.elapsed() < JOINING_TIME {
            if child.status().is_some() && !channel.has_members() {
                bail!(self.agent.nothing_joined(&launch));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let about = About {
            pid: child.pid(),
            command: command_text(&self.command),
            detailed: self.agent.detailed,
            channel: channel.folder().into(),
            started: SystemTime::now(),
        };
        let requests = host.serve::<Request>(&about)?;
        starter.release(&(name, child.pid(), channel.has_members()));

        let (state, caller) = loop {
            wait::reset_alarm();
            if let Ok(call) = requests.try_recv() {
                let Request::Stop { kill } = call.request;
                break (
                    if kill { kill_all(&mut child, &channel) } else { State::Stopped },
                    Some(call.caller),
                );
            }
            // A launcher may end while the program that it started goes on.
            let has_exited = child.status().is_some();
            if has_exited && channel.processes().is_empty() {
                break (State::Exited, None);
            }
            if signals.take().is_some() {
                break (State::Stopped, None);
            }
            if has_exited {
                wait::any(&[wait::alarm()], Duration::from_millis(200));
            } else {
                wait::any(&[wait::alarm(), child.waitable()], Duration::from_secs(10));
            }
            channel.tidy();
        };
        let announced = places::announce_end(host.folder(), state);
        channel.remove();
        drop(host);
        caller.map(|mut caller| caller.reply(announced));
        Ok(())
    }
}

fn kill_all(child: &mut Child, channel: &Channel) -> State {
    child.kill();
    kill_members(channel);
    State::Terminated
}
