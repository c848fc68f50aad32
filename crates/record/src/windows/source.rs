//! The recorder for Windows.

use std::collections::HashMap;
use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use tracesift_etw::{EtlOutput, Recorder, Settings};
use tracesift_trace::{Builder, ModuleId};

use super::wait::{self, Waitable};
use crate::{Format, Progress, Request, Target, Until};

/// Events arrive on another thread, which queues them for this long.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// ETW delivers once a second, and the file is flushed as often.
const DELIVERY_TIME: Duration = Duration::from_millis(2500);

pub struct Source {
    recorder: Recorder,
    /// The first poll starts the flow of events. From then on the kernel's own events tell of new targets.
    has_begun: bool,
}

impl Source {
    pub fn new(request: &Request, format: Format, file: &File, builder: &mut Builder) -> Result<Self> {
        let etl = match format {
            Format::Etl { compressed } => Some(EtlOutput { file: file.try_clone()?, compressed }),
            Format::Sift => None,
        };
        let whole_machine = request.is_whole_machine();
        let settings = Settings { plan: &request.plan, children: request.children, whole_machine, etl };
        let mut recorder = Recorder::new(settings, builder)?;
        for target in request.targets.iter().filter(|_| request.until == Until::Stopped) {
            if let Target::Name(name) = target {
                recorder.watch_name(name);
                recorder.watch_name(&format!("{name}.exe"));
            }
        }
        Ok(Self { recorder, has_begun: false })
    }

    pub fn watch_launch(&mut self, pid: u32, _builder: &mut Builder) -> Result<()> {
        self.recorder.watch_launch(pid);
        Ok(())
    }

    pub fn attach(&mut self, pid: u32, _builder: &mut Builder) -> Result<()> {
        if !self.has_begun {
            self.recorder.attach(pid);
        }
        Ok(())
    }

    /// Waits for `timeout` at most, then moves what has been recorded into the trace.
    pub fn poll(&mut self, builder: &mut Builder, timeout: Duration, wake: &[Waitable<'_>]) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            wait::any(wake, timeout.min(POLL_INTERVAL));
        }
        Ok(self.recorder.poll(builder)?)
    }

    /// Whether the targets and all their descendants have ended.
    pub fn all_ended(&self) -> bool {
        !self.recorder.any_alive()
    }

    pub fn was_stopped_outside(&self) -> bool {
        self.recorder.stopped_outside()
    }

    /// The events of an .etl never pass through the trace, where others are counted.
    pub fn add_own_totals(&self, progress: &mut Progress) {
        progress.samples = progress.samples.max(self.recorder.samples());
        progress.lost_events = self.recorder.lost_events();
    }

    /// Asks the providers for their state, and gives how long events take to arrive.
    pub fn prepare_snapshot(&self, builder: &mut Builder) -> Duration {
        self.recorder.capture_state(&mut builder.trace.info);
        self.recorder.held_back() + DELIVERY_TIME
    }

    pub fn stop(&mut self, builder: &mut Builder) -> Result<()> {
        Ok(self.recorder.finish(builder)?)
    }

    /// None: Windows lets no one change an image that is in use, and its path is the machine's.
    pub fn binaries(&self) -> HashMap<ModuleId, File> {
        HashMap::new()
    }
}
