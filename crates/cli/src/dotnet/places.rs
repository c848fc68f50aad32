//! Where sessions live, and which trace was made last.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracesift_dotnet::collect::Channel;
use tracesift_record::output::{Output, short_stem};
use tracesift_record::session::{Session, Sessions, home, remember_saved};

const LAST_TRACE: &str = "dotnet-last-trace.json";
const ENDING: &str = "ending.json";

/// What the host of a session says of it.
#[derive(Serialize, Deserialize)]
pub struct About {
    pub pid: u32,
    pub command: String,
    pub detailed: bool,
    pub channel: OsString,
    pub started: SystemTime,
}

/// What the host of a session can be asked.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Stop { kill: bool },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Active,
    /// The program ended by itself
    Exited,
    /// `stop --kill` ended the program
    Terminated,
    /// The session ended, and the program went on
    Stopped,
}

pub fn sessions() -> Result<Sessions> {
    Sessions::open("dotnet")
}

pub fn state(session: &Session) -> State {
    let unannounced = || if session.is_running() { State::Active } else { State::Stopped };
    read_note(&session.folder().join(ENDING)).unwrap_or_else(unannounced)
}

pub fn announce_end(session_folder: &Path, state: State) -> Result<()> {
    Ok(std::fs::write(session_folder.join(ENDING), serde_json::to_vec(&state)?)?)
}

fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// A channel whose path no earlier program can still have in its environment.
pub fn new_channel(parent: &Path) -> Result<Channel> {
    Channel::open(parent.join(format!("channel-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_nanos())))
}

pub fn global_channel() -> Result<Channel> {
    Channel::open(home()?.join("dotnet-global"))
}

/// Notes a trace as the last one of all, and of a session.
pub fn remember_trace(path: &Path, session_folder: Option<&Path>) {
    remember_saved(path);
    let note = std::path::absolute(path).ok().and_then(|path| serde_json::to_vec(path.as_os_str()).ok());
    for folder in home().ok().as_deref().into_iter().chain(session_folder) {
        let _ = std::fs::write(folder.join(LAST_TRACE), note.as_deref().unwrap_or_default());
    }
}

pub fn last_trace_in(folder: &Path) -> Option<PathBuf> {
    read_note::<OsString>(&folder.join(LAST_TRACE)).map(PathBuf::from)
}

// Which session a command is for.
#[derive(clap::Args)]
pub struct SessionChoice {
    /// The session with this name, or whose program has this process id
    #[arg(short, long, value_name = "NAME|PID")]
    session: Option<String>,
    /// The global session: this user's processes that have the variables from `dotnet env`
    #[arg(long, conflicts_with = "session")]
    global: bool,
}

pub struct Live {
    /// `None` is the global one.
    pub session: Option<Session>,
    pub channel: Channel,
}

impl Live {
    pub fn folder(&self) -> &Path {
        self.session.as_ref().map_or(self.channel.folder(), Session::folder)
    }

    pub fn name(&self) -> &str {
        self.session.as_ref().map_or("global", Session::name)
    }
}

impl SessionChoice {
    fn named(&self) -> Result<Option<Session>> {
        let Some(name) = &self.session else { return Ok(None) };
        let mut all = sessions()?.list()?;
        all.retain(|it| {
            it.name() == name || it.about::<About>().is_ok_and(|about| about.pid.to_string() == *name)
        });
        let found = all.into_iter().max_by_key(|session| (session.name() == name, session.is_running()));
        found
            .map(Some)
            .with_context(|| format!("there is no session {name:?}; see `tracesift dotnet sessions --all`"))
    }

    /// The chosen session, or else the only active one.
    pub fn live(&self) -> Result<Live> {
        if self.global {
            return Ok(Live { session: None, channel: global_channel()? });
        }
        let session = self.named()?.map_or_else(only_active, Ok)?;
        ensure!(state(&session) == State::Active, "the session {:?} has ended", session.name());
        Ok(Live { channel: Channel::at(session.about::<About>()?.channel.into()), session: Some(session) })
    }

    /// The last trace of the chosen session, or else the last of all.
    pub fn last_trace(&self) -> Result<PathBuf> {
        let (folder, whose) = match self.named()? {
            Some(session) => (session.folder().into(), format!(" in the session {:?}", session.name())),
            None if self.global => (global_channel()?.folder().into(), " in the global session".into()),
            None => (home()?, String::new()),
        };
        let path = last_trace_in(&folder).with_context(|| {
            format!("no calls have been traced{whose} yet; name a file, or run `tracesift dotnet trace`")
        })?;
        ensure!(path.is_file(), "the last trace, {path:?}, is gone; name a file");
        Ok(path)
    }
}

fn only_active() -> Result<Session> {
    let mut active = sessions()?.list()?;
    active.retain(|session| state(session) == State::Active);
    if active.len() > 1 {
        let names: Vec<&str> = active.iter().map(Session::name).collect();
        bail!("several sessions are active ({}); choose one with --session", names.join(", "));
    }
    active
        .pop()
        .context("no session is active; begin one with `tracesift dotnet start -- COMMAND`, or use --global")
}

/// The file at `path` or, in a folder or by default, one named after `program`.
pub fn new_output(path: Option<&Path>, program: &str, extension: &str) -> Result<Output> {
    match path {
        Some(path) if !path.is_dir() => Output::at(path),
        folder => Output::new_in(folder.unwrap_or(Path::new("")), short_stem(program), extension),
    }
}
