//! The recorder for Linux.

use std::collections::HashMap;
use std::fs::File;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracesift_perf::{Recorder, Scope};
use tracesift_plan::{Plan, Source as Named, known};
use tracesift_trace::{Builder, ModuleId};

use super::wait::Waitable;
use crate::{Format, Progress, Request};

pub struct Source(Recorder);

impl Source {
    pub fn new(request: &Request, _format: Format, _file: &File, builder: &mut Builder) -> Result<Self> {
        refuse_windows_providers(&request.plan)?;
        let scope = match (request.is_whole_machine(), request.children) {
            (true, _) => Scope::Machine,
            (false, true) => Scope::Descendants,
            (false, false) => Scope::Targets,
        };
        Ok(Self(Recorder::new(&request.plan, scope, builder)?))
    }

    pub fn watch_launch(&mut self, pid: u32, builder: &mut Builder) -> Result<()> {
        Ok(self.0.watch_launch(builder, pid)?)
    }

    pub fn attach(&mut self, pid: u32, builder: &mut Builder) -> Result<()> {
        Ok(self.0.attach(builder, pid)?)
    }

    /// Waits for `timeout` at most, then moves what has been recorded into the trace.
    pub fn poll(&mut self, builder: &mut Builder, timeout: Duration, wake: &[Waitable<'_>]) -> Result<()> {
        Ok(self.0.poll(builder, timeout, wake)?)
    }

    /// Whether the targets and all their descendants have ended.
    pub fn all_ended(&self) -> bool {
        !self.0.any_alive()
    }

    /// No other program can close this process's events.
    pub fn was_stopped_outside(&self) -> bool {
        false
    }

    /// Does nothing: every sample passes through the trace, where it is counted.
    pub fn add_own_totals(&self, _progress: &mut Progress) {}

    /// Gives how long events take to arrive: each poll takes all that there are.
    pub fn prepare_snapshot(&self, _builder: &mut Builder) -> Duration {
        Duration::ZERO
    }

    pub fn stop(&mut self, builder: &mut Builder) -> Result<()> {
        self.0.finish(builder);
        Ok(())
    }

    /// The files of the modules, as they were when they were mapped.
    pub fn binaries(&self) -> HashMap<ModuleId, File> {
        self.0.binaries().filter_map(|(module, file)| Some((module, file.try_clone().ok()?))).collect()
    }
}

/// Only a .NET runtime serves ETW providers here, and it knows them by name. A profile may ask for more.
fn refuse_windows_providers(plan: &Plan) -> Result<()> {
    for provider in plan.on_linux().etw.iter().filter(|provider| provider.strict) {
        let name = match &provider.source {
            Named::Hashed(name) | Named::Registered(name) => Some(name.as_str()),
            source => source.guid().and_then(known::name_of),
        };
        let is_served = |name: String| !name.starts_with("microsoft-windows-") || name.contains("dotnet");
        ensure!(
            name.map(str::to_lowercase).is_some_and(is_served),
            "{} is an ETW provider, which only Windows has; `tracesift providers` lists what Linux has",
            provider.source
        );
    }
    Ok(())
}
