//! The process that runs a session.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::{self, Caller};
use super::{ABOUT, Session};
use crate::os::channel::{Connection, Listener};
use crate::os::{user, wait};

/// Holds a session's name. Dropped before [`Host::serve`], it leaves no session behind.
pub struct Host {
    session: Session,
    _lock: File,
}

/// A request, and the way back to whoever made it.
pub struct Call<Request> {
    pub request: Request,
    pub caller: Caller,
}

impl Host {
    pub(super) fn new(session: Session, lock: File) -> Result<Self> {
        // A host that died while starting may have left files.
        let _ = fs::remove_dir_all(&session.folder);
        user::create_private_folder(&session.folder)
            .with_context(|| format!("cannot create {:?}", session.folder))?;
        Ok(Self { session, _lock: lock })
    }

    /// Where the session keeps its files.
    pub fn folder(&self) -> &Path {
        &self.session.folder
    }

    /// Makes the session visible and takes requests. Each one rings [`wait::alarm`].
    pub fn serve<Request: DeserializeOwned + Send + 'static>(
        &mut self,
        about: &impl Serialize,
    ) -> Result<Receiver<Call<Request>>> {
        let folder = self.folder();
        let mut listener = Listener::bind(folder).with_context(|| format!("cannot listen in {folder:?}"))?;
        let draft = folder.join("about.part");
        fs::write(&draft, serde_json::to_vec(about)?).with_context(|| format!("cannot write {draft:?}"))?;
        fs::rename(draft, folder.join(ABOUT))?;

        let (sender, calls) = mpsc::channel();
        std::thread::spawn(move || {
            loop {
                match listener.accept() {
                    Ok(connection) => {
                        let sender = sender.clone();
                        std::thread::spawn(move || take_call(connection, &sender));
                    }
                    // Out of descriptors for now, which must not make the session deaf for good.
                    Err(_) => std::thread::sleep(Duration::from_millis(100)),
                }
            }
        });
        Ok(calls)
    }
}

fn take_call<Request: DeserializeOwned>(mut connection: Connection, calls: &Sender<Call<Request>>) {
    let request = messages::receive(&mut BufReader::new(&mut connection));
    let mut caller = Caller::new(connection);
    match request.context("the session was started by another version of tracesift") {
        Ok(Some(request)) => {
            let _ = calls.send(Call { request, caller });
            wait::ring_alarm();
        }
        Ok(None) => {}
        Err(error) => _ = caller.reply::<()>(Err(error)),
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if !self.session.exists() {
            let _ = fs::remove_dir_all(&self.session.folder);
        }
    }
}
