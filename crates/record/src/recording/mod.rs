//! A recording from its start to its finished file.

mod ring;
mod store;
mod targets;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tracesift_symbols::Symbolizer;
use tracesift_trace::{Builder, Notice, SourceFile, Trace};

use self::store::{Counts, Store};
pub(crate) use self::store::{Snapshot, complete, salvage};
use self::targets::Followed;
pub use self::targets::TargetProcess;
use crate::launch::{Child, Held, Launch};
use crate::os::source::Source;
use crate::output::{Output, cannot_write, etwprof_stem};
use crate::process::Process;
use crate::signals::Signals;
use crate::{Delivery, Destination, Minidumps, Request, Until, wait};

/// A recorder that is killed loses no more than this.
const FLUSH_INTERVAL: Duration = Duration::from_millis(900);

/// Under a size limit, the file must grow in small steps.
const LIMITED_FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// Why a recording ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    TargetsEnded,
    Duration,
    MaxSize,
    /// Ctrl+C.
    Interrupt,
    Signal,
    Asked,
    /// Another program stopped the kernel's session.
    Outside,
    Failed,
}

impl Stop {
    pub fn is_signal(self) -> bool {
        matches!(self, Self::Interrupt | Self::Signal)
    }
}

/// How far a recording has got. The counts are of what it holds, so a circular one's stop growing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub duration_s: f64,
    /// What came before this time was dropped.
    pub kept_from_s: f64,
    pub bytes: u64,
    pub samples: u64,
    pub lost_events: u64,
}

impl Progress {
    fn new(trace: &Trace, duration_s: f64, (bytes, Counts { samples, lost_events }): (u64, Counts)) -> Self {
        Self { duration_s, kept_from_s: trace.info.kept_from_ns as f64 / 1e9, bytes, samples, lost_events }
    }
}

pub struct Recording {
    request: Request,
    builder: Builder,
    source: Source,
    store: Store,
    delivery: Delivery,
    followed: Followed,
    child: Option<Child>,
    signals: Signals,
    started: Instant,
    next_flush: Instant,
    /// The duration that the file states.
    flushed_until_ns: u64,
    progress: Progress,
    failure: Option<anyhow::Error>,
    /// After a failed write nothing more may go into the file.
    is_writable: bool,
    /// Problems that did not prevent the start.
    pub warnings: Vec<String>,
    /// The minidumps that were written.
    pub dumps: Vec<PathBuf>,
}

/// What is left when a recording has ended.
pub struct Finished {
    pub saved: Result<PathBuf>,
    pub progress: Progress,
    /// What the trace lacks.
    pub notices: Vec<Notice>,
    /// The launched program, which may still run.
    pub child: Option<Child>,
    pub signals: Signals,
}

impl Recording {
    /// Returns once the targets are being recorded. After an error no program has run, and no file is changed.
    pub fn start(request: Request, destination: &Destination) -> Result<Self> {
        let held = request.launch.as_ref().map(Launch::hold).transpose()?;
        let signals = Signals::catch();
        let found = targets::find(&request)?;
        let lead = TargetProcess::lead(&request, held.as_ref().map(Held::pid), &found);
        let mut delivery = destination.open(&lead.name, lead.pid)?;

        let mut warnings = Vec::new();
        let mut dumps = Vec::new();
        for (minidumps, process) in
            request.minidumps.iter().flat_map(|asked| found.iter().map(move |p| (asked, p)))
        {
            match write_minidump(minidumps, process) {
                Ok(dump) => dumps.push(dump),
                Err(error) => warnings.push(format!("no minidump of process {}: {error:#}", process.pid)),
            }
        }

        let mut builder = Builder::default();
        builder.trace.info.command = request.subject();
        let mut store = Store::new(&request, destination.format, &delivery)?;
        let mut source = Source::new(&request, destination.format, delivery.file(), &mut builder)?;
        let started = Instant::now();
        let followed = Followed::attach(&request, lead, &found, &mut source, &mut builder, &mut warnings)?;
        if let Some(held) = &held {
            source.watch_launch(held.pid(), &mut builder)?;
        }
        store.flush(&mut builder).map_err(|cause| cannot_write(delivery.path(), cause))?;
        let child = held.map(Held::release).transpose()?;
        let failure = delivery.publish().err();
        let dumps =
            dumps.iter_mut().filter_map(|dump| dump.keep().ok().map(|()| dump.path().to_owned())).collect();

        let (next_flush, progress) = (started + LIMITED_FLUSH_INTERVAL, Progress::default());
        Ok(Self {
            request,
            builder,
            source,
            store,
            delivery,
            followed,
            child,
            signals,
            started,
            next_flush,
            flushed_until_ns: 0,
            progress,
            failure,
            is_writable: true,
            warnings,
            dumps,
        })
    }

    /// The process that gives the file its name.
    pub fn lead(&self) -> &TargetProcess {
        &self.followed.lead
    }

    /// The targets that run, without their descendants.
    pub fn targets(&self) -> Vec<TargetProcess> {
        let launched = self.child.as_ref().and_then(|child| crate::process::find(child.pid()));
        launched.iter().chain(self.followed.running()).map(TargetProcess::from).collect()
    }

    /// Records until something ends the recording.
    pub fn run(&mut self) -> Stop {
        loop {
            if let Some(stop) = self.step() {
                return stop;
            }
        }
    }

    /// Records until the next thing happens, such as [`wait::alarm`] ringing. Says if that ends the recording.
    pub fn step(&mut self) -> Option<Stop> {
        if self.failure.is_none() {
            match self.try_step() {
                Ok(stop) => return stop,
                Err(error) => self.failure = Some(error),
            }
        }
        Some(Stop::Failed)
    }

    fn try_step(&mut self) -> Result<Option<Stop>> {
        let deadline = self.request.duration.and_then(|duration| self.started.checked_add(duration));
        let wake =
            deadline.into_iter().chain(self.followed.next_search()).fold(self.next_flush, Instant::min);
        let mut waitables = vec![wait::alarm()];
        waitables.extend(self.child.as_ref().and_then(Child::waitable_while_running));
        waitables.extend(self.followed.waitables());
        let timeout = wake.saturating_duration_since(Instant::now());
        self.source.poll(&mut self.builder, timeout, &waitables)?;
        wait::reset_alarm();

        if let Some(signal) = self.signals.take() {
            if let Some(child) = self.child.as_mut().filter(|_| self.request.until != Until::Stopped) {
                child.pass_on(signal);
            }
            return Ok(Some(if signal.is_from_keyboard() { Stop::Interrupt } else { Stop::Signal }));
        }
        self.followed.update(&self.request, &mut self.source, &mut self.builder);
        if self.targets_ended() {
            return Ok(Some(Stop::TargetsEnded));
        }
        if self.source.was_stopped_outside() {
            return Ok(Some(Stop::Outside));
        }
        let now = Instant::now();
        if deadline.is_some_and(|deadline| now >= deadline) {
            return Ok(Some(Stop::Duration));
        }
        if now >= self.next_flush {
            let before = self.progress.bytes;
            self.flush_if_new()?;
            let limit = self.request.max_bytes;
            self.next_flush = now + if limit.is_some() { LIMITED_FLUSH_INTERVAL } else { FLUSH_INTERVAL };
            // What is still to come: the records until the stop, and the names.
            let reserve =
                2 * self.progress.bytes.saturating_sub(before) + self.store.names_bytes(&self.builder.trace);
            if limit.is_some_and(|limit| self.progress.bytes + reserve >= limit) {
                return Ok(Some(Stop::MaxSize));
            }
        }
        Ok(None)
    }

    fn targets_ended(&mut self) -> bool {
        let child_ended = self.child.as_mut().is_none_or(|child| child.status().is_some());
        let roots_ended = child_ended && self.followed.running().next().is_none();
        match self.request.until {
            Until::Stopped => false,
            _ if self.request.is_whole_machine() => self.child.is_some() && child_ended,
            Until::TargetsEnd => roots_ended,
            Until::DescendantsEnd => roots_ended && self.source.all_ended(),
        }
    }

    /// The passing of time alone must not make the file grow.
    fn flush_if_new(&mut self) -> Result<()> {
        let trace = &mut self.builder.trace;
        let now_ns = trace.info.duration_ns;
        if trace.samples.is_empty() && trace.waits.is_empty() && trace.events.rows.is_empty() {
            trace.info.duration_ns = self.flushed_until_ns;
        }
        let flushed = self.flush();
        self.builder.trace.info.duration_ns = now_ns;
        flushed
    }

    fn flush(&mut self) -> Result<()> {
        let flushed = self.store.flush(&mut self.builder);
        self.flushed_until_ns = self.builder.trace.info.duration_ns;
        self.is_writable = flushed.is_ok();
        let duration_s = self.started.elapsed().as_secs_f64();
        self.progress = Progress::new(&self.builder.trace, duration_s, self.store.held());
        self.source.add_own_totals(&mut self.progress);
        flushed.map_err(|cause| cannot_write(self.delivery.path(), cause))
    }

    /// The totals up to now.
    pub fn progress(&mut self) -> Progress {
        if self.failure.is_none() {
            self.failure = self.flush().err();
        }
        self.progress.clone()
    }

    /// What the trace is known to lack so far.
    pub fn notices(&self) -> &[Notice] {
        &self.builder.trace.info.notices
    }

    /// Gives the time from which a snapshot holds all that has happened until now.
    pub(crate) fn prepare_snapshot(&mut self) -> Instant {
        Instant::now() + self.source.prepare_snapshot(&mut self.builder)
    }

    /// What has been recorded so far, for another thread to save.
    pub(crate) fn snapshot(&mut self) -> Result<(Snapshot, Progress)> {
        let progress = self.progress();
        ensure!(self.is_writable, "the recording has just ended early; `stop` saves what it has");
        Ok((self.store.snapshot(&self.builder, self.delivery.path(), self.symbolizer())?, progress))
    }

    fn symbolizer(&self) -> Symbolizer {
        Symbolizer { binaries: self.source.binaries(), ..Symbolizer::default() }
    }

    /// Stops the recorder, names the frames and completes the file.
    pub fn finish(mut self) -> Finished {
        let stopped = self.source.stop(&mut self.builder);
        // Naming can take seconds, and Windows gives only five once the console is closed.
        let flushed = if self.is_writable { self.flush() } else { Ok(()) };
        let symbolizer = self.symbolizer();
        let Self { request, builder, store, delivery, failure, progress, child, signals, .. } = self;
        let (mut trace, mut failure) = (builder.trace, failure.or(stopped.err()).or(flushed.err()));

        let mut is_whole = self.is_writable;
        if is_whole {
            if store.holds_names() {
                symbolizer.name_frames(&mut trace);
                embed_sources(&mut trace, &request.sources);
            }
            if let Err(cause) = store.finish(&mut trace) {
                (is_whole, failure) = (false, failure.or(Some(cannot_write(delivery.path(), cause))));
            }
        }
        let path = if is_whole { delivery.finish() } else { Ok(delivery.abandon()) };
        let saved = path.and_then(|path| match failure {
            Some(error) => Err(error.context(format!("the recording in {path:?} ends early"))),
            None => Ok(path),
        });
        Finished { saved, progress, notices: trace.info.notices, child, signals }
    }
}

fn write_minidump(minidumps: &Minidumps, process: &Process) -> Result<Output> {
    let output = Output::new_in(&minidumps.folder, etwprof_stem(&process.name, process.pid), "dmp")?;
    crate::os::minidump::write(process.pid, minidumps.flags, output.file()).map(|()| output)
}

/// Stores each text under the paths that the debug information gives it, which depend on the build.
fn embed_sources(trace: &mut Trace, sources: &[SourceFile]) {
    for source in sources {
        let paths =
            trace.strings.rows().iter().filter(|path| path.replace('\\', "/").ends_with(&source.path));
        trace.sources.extend(paths.map(|path| SourceFile { path: path.clone(), text: source.text.clone() }));
    }
}
