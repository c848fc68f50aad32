//! Carrying on in a process that outlives the command and its terminal.

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::{Caller, Replies};
use crate::os::background::{self, Side};

/// Runs `work` in a background process, which ends with it.
///
/// Call this before starting any thread, and before doing anything that must not happen twice: Linux
/// forks, and Windows runs the same command line again up to this call.
pub fn detach(work: impl FnOnce(&mut Starter) -> Result<()>) -> Result<Detached> {
    match background::split().context("cannot start a background process")? {
        Side::Foreground(pipe) => Ok(Detached(Replies::new(pipe))),
        Side::Background(pipe) => {
            let mut starter = Starter(Some(Caller::new(pipe)));
            let outcome = work(&mut starter);
            let status = i32::from(outcome.is_err());
            if let Some(mut caller) = starter.0 {
                caller.reply(outcome);
            }
            std::process::exit(status)
        }
    }
}

/// The command that waits for the background work to get going.
pub struct Starter(Option<Caller>);

impl Starter {
    /// Lets the command return, and gives up its streams. Launch programs first: they keep theirs.
    pub fn release(&mut self, greeting: &impl Serialize) {
        if let Some(mut caller) = self.0.take() {
            background::give_up_streams();
            caller.reply(Ok(greeting));
        }
    }
}

/// Background work that has been started.
pub struct Detached(Replies);

impl Detached {
    /// Waits for what the work gives to [`Starter::release`], or for the error that it fails with first.
    pub fn greeting<T: DeserializeOwned>(mut self) -> Result<T> {
        self.0.receive()?.context("the background process died while starting")
    }
}
