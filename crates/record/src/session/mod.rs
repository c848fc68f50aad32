//! Recorders that run in the background under a name.
//!
//! A session is a folder in the user's private [`home`], a lock that its host holds for as long as it
//! lives, and a channel for requests. The folder outlives the host, so a crash loses nothing written.
//! This module knows nothing of what is recorded: each kind of session brings its own requests.
//!
//! ```no_run
//! use tracesift_record::session::{Sessions, detach};
//!
//! let sessions = Sessions::open("greeters")?;
//! detach(|starter| {
//!     let mut host = sessions.claim("one")?;
//!     let calls = host.serve::<String>(&"anything that describes it")?;
//!     starter.release(&());
//!     let mut call = calls.recv()?;
//!     call.caller.reply(Ok(format!("hello, {}", call.request)));
//!     Ok(())
//! })?
//! .greeting::<()>()?;
//!
//! let session = sessions.find("one")?.expect("it was started");
//! assert_eq!(session.ask::<String>(&"you")?, "hello, you");
//! session.wait_for_end()?.remove()?;
//! # anyhow::Ok(())
//! ```

mod detach;
mod home;
mod host;
mod messages;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::detach::{Detached, Starter, detach};
pub use self::home::{home, last_saved, remember_saved};
pub use self::host::{Call, Host};
pub use self::messages::{Caller, Replies};
use crate::os::{channel, user};

/// Written once the host serves. A folder without it holds nothing of worth.
const ABOUT: &str = "about.json";

/// This user's sessions of one kind.
#[derive(Clone, Debug)]
pub struct Sessions {
    folder: PathBuf,
}

impl Sessions {
    pub fn open(kind: &str) -> Result<Self> {
        let folder = home()?.join(kind);
        user::create_private_folder(&folder).with_context(|| format!("cannot create {folder:?}"))?;
        Ok(Self { folder })
    }

    /// Running and ended sessions, by name.
    pub fn list(&self) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let session = self.named(&entry?.file_name().to_string_lossy());
            sessions.extend(session.ok().filter(Session::exists));
        }
        sessions.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(sessions)
    }

    pub fn find(&self, name: &str) -> Result<Option<Session>> {
        Ok(Some(self.named(name)?).filter(Session::exists))
    }

    /// Makes this process the host of a new session. Fails with [`Taken`] if the name is in use.
    pub fn claim(&self, name: &str) -> Result<Host> {
        let session = self.named(name)?;
        let lock = session.lock_file()?;
        match lock.try_lock() {
            Ok(()) if session.exists() => bail!(Taken::Ended(session.name)),
            Ok(()) => Host::new(session, lock),
            Err(TryLockError::WouldBlock) => bail!(Taken::Running(session.name)),
            Err(TryLockError::Error(cause)) => {
                Err(cause).context(format!("cannot lock {:?}", session.folder))
            }
        }
    }

    fn named(&self, name: &str) -> Result<Session> {
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        ensure!(
            is_plain && name.starts_with(char::is_alphanumeric) && name.len() <= 64,
            "{name:?} cannot name a session; use up to 64 letters, digits, '-', '_' and '.', a letter or digit first"
        );
        Ok(Session { name: name.to_owned(), folder: self.folder.join(name) })
    }
}

/// A session of this name exists.
#[derive(Debug, thiserror::Error)]
pub enum Taken {
    #[error("the session {0:?} is already running")]
    Running(String),
    #[error("the session {0:?} has ended, and still holds what it recorded")]
    Ended(String),
}

/// A session as other processes see it.
#[derive(Clone, Debug)]
pub struct Session {
    name: String,
    folder: PathBuf,
}

impl Session {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the host gave to [`Host::serve`].
    pub fn about<T: DeserializeOwned>(&self) -> Result<T> {
        let path = self.folder.join(ABOUT);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {path:?}"))
    }

    pub fn is_running(&self) -> bool {
        self.lock_file().is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Sends a request that has one reply.
    pub fn ask<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T> {
        self.call(request)?.receive()?.with_context(|| format!("the session {:?} ended unasked", self.name))
    }

    /// Sends a request that has any number of replies.
    pub fn call(&self, request: &impl Serialize) -> Result<Replies> {
        let call = || {
            let mut connection = channel::connect(&self.folder)?;
            messages::send(&mut connection, request)?;
            anyhow::Ok(Replies::new(connection))
        };
        call().with_context(|| format!("cannot reach the session {:?}", self.name))
    }

    /// Waits until the host is gone, and keeps everyone else out.
    pub fn wait_for_end(&self) -> Result<Ended> {
        let lock = self.lock_file()?;
        lock.lock()?;
        ensure!(self.exists(), "the session {:?} was removed meanwhile", self.name);
        Ok(Ended { folder: self.folder.clone(), _lock: lock })
    }

    fn exists(&self) -> bool {
        self.folder.join(ABOUT).is_file()
    }

    /// Lies beside the folder and is never removed, so that two hosts cannot lock two different files.
    fn lock_file(&self) -> Result<File> {
        let path = self.folder.with_file_name(format!(".{}.lock", self.name));
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        file.with_context(|| format!("cannot open {path:?}"))
    }
}

/// Sole access to the folder of a session whose host is gone.
pub struct Ended {
    folder: PathBuf,
    _lock: File,
}

impl Ended {
    pub fn remove(self) -> Result<()> {
        fs::remove_dir_all(&self.folder).with_context(|| format!("cannot remove {:?}", self.folder))
    }
}
