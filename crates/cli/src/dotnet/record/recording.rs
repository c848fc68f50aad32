//! One recording into a file, from its start to its summary.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tracesift_dotnet::collect::{Channel, Collector, Entered, Totals};
use tracesift_record::output::{Output, cannot_write};
use tracesift_record::wait;
use tracesift_trace::Info;

use super::watcher::Watcher;
use crate::dotnet::places::remember_trace;
use crate::terminal::{harmless, units, warn};

pub struct Recording {
    collector: Collector<File>,
    output: Output,
}

/// Its file goes away again unless it is saved.
pub struct Finished {
    pub totals: Totals,
    recording: Recording,
}

impl Recording {
    pub fn start(channel: &Channel, output: Output, command: String) -> Result<Self> {
        let info = Info {
            source: ".NET agent".into(),
            command,
            os: std::env::consts::OS.into(),
            architecture: std::env::consts::ARCH.into(),
            cpus: std::thread::available_parallelism().map_or(0, |cpus| cpus.get() as u32),
            started_unix_ns: SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as i64,
            ..Info::default()
        };
        Ok(Self { collector: Collector::start(channel, info, output.file().try_clone()?)?, output })
    }

    pub fn info(&mut self) -> &mut Info {
        self.collector.info()
    }

    /// Records until `is_over` says so, the time is up or the watcher's reader leaves. `is_over` is told
    /// the number of calls so far, and is asked soon after [`wait::alarm`] rings.
    pub fn run(
        mut self,
        duration: Option<Duration>,
        mut watcher: Option<&mut Watcher>,
        mut is_over: impl FnMut(u64) -> bool,
    ) -> Result<Finished> {
        let started = Instant::now();
        let path = self.output.path().to_owned();
        let failed = |cause| cannot_write(&path, cause);
        loop {
            wait::reset_alarm();
            let left = duration.map_or(Duration::MAX, |duration| duration.saturating_sub(started.elapsed()));
            if is_over(self.collector.calls()) || left.is_zero() || !self.collector.is_recording() {
                break;
            }
            let pause = with_watcher(&mut watcher, |watch| self.collector.poll(watch)).map_err(failed)?;
            if watcher.as_ref().is_some_and(|watcher| watcher.has_failed()) {
                break;
            }
            // From here on, a crash must leave what has been recorded.
            if self.collector.calls() > 0 {
                self.output.keep()?;
            }
            wait::any(&[wait::alarm()], pause.min(left));
        }
        let totals = with_watcher(&mut watcher, |watch| self.collector.stop(watch)).map_err(failed)?;
        Ok(Finished { totals, recording: self })
    }
}

fn with_watcher<T>(
    watcher: &mut Option<&mut Watcher>,
    work: impl FnOnce(Option<&mut dyn FnMut(Entered)>) -> T,
) -> T {
    let Some(watcher) = watcher else { return work(None) };
    let outcome = work(Some(&mut |entered| watcher.see(&entered)));
    watcher.flush();
    outcome
}

impl Finished {
    pub fn info(&mut self) -> &mut Info {
        self.recording.info()
    }

    pub fn save(self, session_folder: Option<&Path>) -> Result<()> {
        let Self { totals, recording: Recording { collector, mut output } } = self;
        collector.finish().map_err(|cause| cannot_write(output.path(), cause))?;
        output.keep()?;
        let path = output.path();
        remember_trace(path, session_folder);
        let processes =
            if totals.processes > 1 { format!(" in {} processes", totals.processes) } else { String::new() };
        eprintln!(
            "Saved {} of {}{processes} to {} ({})",
            units::counted(totals.calls, "call"),
            units::counted(totals.threads as u64, "thread"),
            harmless(&path.to_string_lossy()),
            units::bytes(output.file().metadata()?.len()),
        );
        if totals.lost_events > 0 {
            let lost = units::counted(totals.lost_events, "event");
            warn(format!("{lost} could not be recorded: the disk that holds tracesift's folder is full"));
        }
        Ok(())
    }
}
