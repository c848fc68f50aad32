//! Recordings that run in a [`session`](crate::session).
//!
//! The host records into the session's folder. The command that saves copies from there, so a bad output
//! path fails before anything stops, and a crashed host leaves a file to save.

mod host;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tracesift_etl::{Events, Reader, Writer};
use tracesift_trace::Notice;

pub use self::host::{Started, start};
use crate::output::cannot_write;
use crate::recording::{complete, salvage};
use crate::session::{Ended, Session, Sessions};
use crate::{Delivery, Destination, Format, Progress, Stop, TargetProcess};

/// The name of a recording that is given none.
pub const DEFAULT_NAME: &str = "default";

const KIND: &str = "recordings";
const TRACE: &str = "trace";
/// Blank until the host ends in good order.
const ENDING: &str = "ending.json";

/// What does not change while a recording runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    pub recorder_pid: u32,
    pub subject: String,
    pub lead: TargetProcess,
    /// Where the trace goes unless the command that saves it says otherwise.
    pub destination: Destination,
    pub loop_bytes: Option<u64>,
    pub collectors: Vec<String>,
    pub system_keywords: Vec<String>,
    pub providers: Vec<String>,
    pub counters: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    pub progress: Progress,
    /// The targets that run now.
    pub targets: Vec<TargetProcess>,
    /// What the trace lacks, once it has ended.
    pub notices: Vec<Notice>,
    /// What went wrong, if anything did.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    Recording,
    Ended(Stop),
    #[default]
    Crashed,
}

#[derive(Serialize, Deserialize)]
enum Message {
    Status,
    /// Write a file of this name in the session's folder, and reply with the progress.
    Snapshot(String),
    Stop,
    Cancel,
}

/// A trace that was saved.
pub struct Saved {
    pub path: PathBuf,
    pub status: Status,
}

/// A background recording, which may have ended.
pub struct Background {
    session: Session,
    pub about: About,
}

impl Background {
    pub fn all() -> Result<Vec<Self>> {
        Sessions::open(KIND)?.list()?.into_iter().map(Self::new).collect()
    }

    /// The recording of this name. Without a name: the only one, or else the default one.
    pub fn find(name: Option<&str>) -> Result<Option<Self>> {
        let sessions = Sessions::open(KIND)?;
        let named = sessions.find(name.unwrap_or(DEFAULT_NAME))?;
        if name.is_some() || named.is_some() {
            return named.map(Self::new).transpose();
        }
        let mut all = sessions.list()?;
        let names: Vec<&str> = all.iter().map(Session::name).collect();
        ensure!(
            names.len() < 2,
            "there are several recordings; choose one with --name: {}",
            names.join(", ")
        );
        all.pop().map(Self::new).transpose()
    }

    fn new(session: Session) -> Result<Self> {
        Ok(Self { about: session.about()?, session })
    }

    pub fn name(&self) -> &str {
        self.session.name()
    }

    pub fn status(&self) -> Result<Status> {
        match self.ask(&Message::Status)? {
            Some(status) => Ok(status),
            None => self.session.wait_for_end().map(|_ended| self.ending()),
        }
    }

    /// Saves what has been recorded so far.
    pub fn snapshot(&self, destination: &Destination) -> Result<Saved> {
        let delivery = self.open(destination)?;
        let name = format!("snapshot-{}", std::process::id());
        let path = self.session.folder().join(&name);
        let Some(progress) = self.ask(&Message::Snapshot(name))? else {
            let _ended = self.session.wait_for_end()?;
            return self.save_ended(delivery, destination.format);
        };
        let saved = self.save(&path, delivery, destination.format);
        let _ = fs::remove_file(path);
        Ok(Saved { path: saved?, status: Status { state: State::Recording, progress, ..Status::default() } })
    }

    /// Ends the recording and saves it. After an error it is still there to save.
    pub fn stop(self, destination: &Destination) -> Result<Saved> {
        let delivery = self.open(destination)?;
        let ended = self.end(&Message::Stop)?;
        let saved = self.save_ended(delivery, destination.format)?;
        ended.remove()?;
        Ok(saved)
    }

    /// Ends the recording and discards it.
    pub fn cancel(self) -> Result<()> {
        self.end(&Message::Cancel)?.remove()
    }

    /// Gives nothing if the host is gone or going.
    fn ask<T: serde::de::DeserializeOwned>(&self, message: &Message) -> Result<Option<T>> {
        match self.session.call(message) {
            Ok(mut replies) => replies.receive(),
            Err(error) if self.is_deaf() => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// Whether a host that refused a call runs on. One that was killed loses its socket before its lock.
    fn is_deaf(&self) -> bool {
        let pause = || std::thread::sleep(std::time::Duration::from_millis(20));
        let runs = || self.session.is_running() && self.ending().state == State::Crashed;
        (0..100).all(|_| runs().then(pause).is_some())
    }

    fn end(&self, message: &Message) -> Result<Ended> {
        self.ask::<()>(message)?;
        self.session.wait_for_end()
    }

    fn ending(&self) -> Status {
        let written = fs::read(self.session.folder().join(ENDING)).ok();
        written.and_then(|written| serde_json::from_slice(&written).ok()).unwrap_or_else(|| {
            let bytes = self.session.folder().join(TRACE).metadata().map_or(0, |trace| trace.len());
            Status { progress: Progress { bytes, ..Progress::default() }, ..Status::default() }
        })
    }

    fn open(&self, destination: &Destination) -> Result<Delivery> {
        if self.about.destination.format == Format::Sift && destination.format != Format::Sift {
            bail!(
                "the recording {:?} is a .sift, which cannot become an .etl; name a .sift file",
                self.name()
            );
        }
        destination.open(&self.about.lead.name, self.about.lead.pid)
    }

    fn save_ended(&self, delivery: Delivery, format: Format) -> Result<Saved> {
        let (trace, mut status) = (self.session.folder().join(TRACE), self.ending());
        let is_whole = status.state != State::Crashed && status.error.is_none();
        if is_whole || self.about.destination.format != Format::Sift {
            return Ok(Saved { path: self.save(&trace, delivery, format)?, status });
        }
        status.progress = salvage(&trace, &delivery)
            .with_context(|| format!("cannot save what {:?} recorded before it failed", self.name()))?;
        sync(&delivery)?;
        Ok(Saved { path: delivery.finish()?, status })
    }

    fn save(&self, trace: &Path, delivery: Delivery, format: Format) -> Result<PathBuf> {
        let mut trace = File::open(trace).with_context(|| format!("cannot open {trace:?}"))?;
        let written = match format {
            _ if format == self.about.destination.format => {
                io::copy(&mut trace, &mut delivery.file()).map(drop)
            }
            Format::Etl { compressed } => rewrite(&Reader::new(trace)?, delivery.file(), compressed),
            Format::Sift => {
                let trace = tracesift_etl::read_trace(&Reader::new(trace)?, Events::Recorded)?;
                complete(trace, delivery.file())
            }
        };
        written.map_err(|cause| cannot_write(delivery.path(), cause))?;
        sync(&delivery)?;
        delivery.finish()
    }
}

/// The only other copy is about to be removed.
fn sync(delivery: &Delivery) -> Result<()> {
    delivery.file().sync_all().map_err(|cause| cannot_write(delivery.path(), cause))
}

fn rewrite(reader: &Reader, out: &File, compressed: bool) -> io::Result<()> {
    let mut writer = Writer::new(out, reader.header(), compressed)?;
    // The first record is the header, of which the writer has its own.
    let mut is_first = true;
    reader.for_each(|record| {
        if !std::mem::take(&mut is_first) {
            writer.push(record);
        }
    })?;
    writer.finish().map(drop)
}
