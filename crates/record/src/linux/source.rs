//! The recorder for Linux.

use std::collections::HashMap;
use std::fs::File;
use std::time::Duration;

use anyhow::{Result, bail};
use tracesift_trace::{Builder, ModuleId};

use super::wait::Waitable;
use crate::{Format, Progress, Request};

pub enum Source {}

#[allow(unused_variables)]
impl Source {
    pub fn new(request: &Request, format: Format, _file: &File, builder: &mut Builder) -> Result<Self> {
        bail!("this build cannot record on Linux")
    }

    pub fn watch_launch(&mut self, pid: u32, builder: &mut Builder) -> Result<()> {
        match *self {}
    }

    pub fn attach(&mut self, pid: u32, builder: &mut Builder) -> Result<()> {
        match *self {}
    }

    /// Waits for `timeout` at most, then moves what has been recorded into the trace.
    pub fn poll(&mut self, builder: &mut Builder, timeout: Duration, wake: &[Waitable<'_>]) -> Result<()> {
        match *self {}
    }

    /// Whether the targets and all their descendants have ended.
    pub fn all_ended(&self) -> bool {
        match *self {}
    }

    pub fn was_stopped_outside(&self) -> bool {
        match *self {}
    }

    /// Does nothing: every sample passes through the trace, where it is counted.
    pub fn add_own_totals(&self, _progress: &mut Progress) {
        match *self {}
    }

    /// Gives how long events take to arrive.
    pub fn prepare_snapshot(&self, _builder: &mut Builder) -> Duration {
        match *self {}
    }

    pub fn stop(&mut self, builder: &mut Builder) -> Result<()> {
        match *self {}
    }

    /// The files of the modules, as they were when they were mapped.
    pub fn binaries(&self) -> HashMap<ModuleId, File> {
        match *self {}
    }
}
