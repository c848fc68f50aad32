//! A recording: opening the events on the targets, and draining them into a trace.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use perf_event_open_sys::bindings as sys;
use rustc_hash::FxHashSet;
use tracesift_plan::Plan;
use tracesift_runtimes::Runtimes;
use tracesift_trace::{Builder, ModuleId, Targets};

use crate::Error;
use crate::deep::StackCopier;
use crate::kernel::drain::drain;
use crate::kernel::event::{Attributes, Event, Subject};
use crate::kernel::ring::Rings;
use crate::kernel::{checked, now_ns, procfs, settings};
use crate::sizes;
use crate::sources::{Abilities, KERNEL_REMEDY, Role, Sources};
use crate::track::{Opened, Tasks, Tracker};

pub const DEFAULT_RATE_HZ: u32 = 1000;

/// After a record about mappings has woken the recorder, the next may do so only this much later.
const MAPPING_PAUSE_NS: u64 = 2_000_000;
/// A descriptor whose path the kernel did not give must be looked up before it is closed.
const FILE_PAUSE: Duration = Duration::from_millis(5);
/// After a loss, `/proc` is read again at most this often.
const REREAD_PAUSE_NS: u64 = 250_000_000;
/// Each pass over a process finds the threads that began during the one before, most with inherited events.
const ATTACH_PASSES: usize = 8;

/// Which processes a recording takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only those given to [`Recorder::watch_launch`] and [`Recorder::attach`].
    Targets,
    /// Also the processes that those start.
    Descendants,
    /// Every process, from [`Recorder::new`] on.
    Machine,
}

/// Records into one [`Builder`], which every call takes.
pub struct Recorder {
    scope: Scope,
    tracker: Tracker,
    /// Each with its source's index. They are closed before the sources remove their probes.
    events: Vec<(Event, usize)>,
    sources: Sources,
    copier: Option<StackCopier>,
    rings: Rings,
    mappings_wake_from_ns: u64,
    /// The time from which the mappings may be read again, and whether they need to be.
    reread: (u64, bool),
}

impl Recorder {
    /// Fills in the trace's `info`. It raises this process's limits on files and locked memory and this
    /// thread's priority, so fork a program that is to be launched first.
    pub fn new(plan: &Plan, scope: Scope, builder: &mut Builder) -> Result<Self, Error> {
        let (rate_hz, most) = (plan.rate_hz.unwrap_or(DEFAULT_RATE_HZ), settings::max_rate_hz());
        if !(1..=most).contains(&rate_hz) {
            return Err(Error::Rate { rate_hz, most });
        }
        settings::raise_limit(libc::RLIMIT_NOFILE as _);
        settings::prefer_this_thread();
        let cpus = settings::online_cpus()?;
        Event::open(&Attributes::dummy(), Subject::own(), cpus[0], None).map_err(Error::of_first_event)?;
        let kernel = settings::may_see_kernel(cpus[0]);
        let kernel_text = kernel.then(settings::kernel_text_address).flatten();
        let rings = Rings::new(&cpus, sizes::ring_bytes(plan, rate_hz, cpus.len()))?;
        let ring_bytes = rings.for_samples()[0].bytes();
        let copier = StackCopier::load(&cpus, sizes::deep_copy_bytes(ring_bytes, rate_hz)).ok();
        let copier = copier.filter(|copier| copier.write_to(rings.for_samples()).is_ok());

        let copy_bytes = sizes::kernel_copy_bytes(ring_bytes, rate_hz);
        let abilities = Abilities {
            cpu: cpus[0],
            kernel,
            kernel_names: kernel_text.is_some(),
            deep: copier.is_some(),
            copy_bytes,
        };
        let period_ns = 1_000_000_000 / u64::from(rate_hz);
        let sources = Sources::new(plan, period_ns, abilities, &mut builder.trace)?;
        let has = |wanted: fn(&Role) -> bool| sources.all.iter().any(|source| wanted(&source.role));
        let targets = if scope == Scope::Machine {
            Targets::everything()
        } else {
            Targets::new(scope == Scope::Descendants)
        };
        let follows_files = has(|role| matches!(role, Role::Tracepoint { file_call: Some(_), .. }));
        let records_waits = has(|role| matches!(role, Role::Switches));
        let origin_ns = now_ns();
        let runtimes = Runtimes::new(&plan.on_linux().etw, origin_ns, builder);
        let tasks = Tasks::new(targets, kernel_text, records_waits, follows_files, runtimes);
        let mut tracker = Tracker::new(tasks, rings.all.len());
        tracker.origin_ns = origin_ns;
        tracker.tasks.files.origin_ns = tracker.origin_ns;
        describe(builder, &cpus, period_ns, abilities);

        let events = Vec::new();
        let mut recorder = Self {
            scope,
            tracker,
            events,
            sources,
            copier,
            rings,
            mappings_wake_from_ns: 0,
            reread: (0, false),
        };
        recorder.open(Subject::Machine, false)?;
        if scope == Scope::Machine {
            procfs::processes().into_iter().for_each(|pid| recorder.take_in(builder, pid));
        }
        recorder.enable_from(0)?;
        Ok(recorder)
    }

    /// Records a forked child from the first instruction of the program that it is about to exec.
    pub fn watch_launch(&mut self, builder: &mut Builder, pid: u32) -> Result<(), Error> {
        if self.scope != Scope::Machine {
            self.open(Subject::Thread(pid), true)?;
            let tasks = &mut self.tracker.tasks;
            tasks.targets.add_pid(pid);
            tasks.announce(builder, pid, None, "");
            tasks.live_thread(builder, 0, pid, pid);
        }
        Ok(())
    }

    /// Records a running process. Its children that run already need calls of their own.
    pub fn attach(&mut self, builder: &mut Builder, pid: u32) -> Result<(), Error> {
        if self.scope == Scope::Machine || self.tracker.tasks.targets.alive().any(|target| target == pid) {
            return Ok(());
        }
        self.tracker.chosen_roots.get_or_insert_default();
        let (first_event, mut seen) = (self.events.len(), FxHashSet::default());
        for _ in 0..ATTACH_PASSES {
            let new_threads: Vec<u32> =
                procfs::threads(pid).into_iter().filter(|&tid| seen.insert(tid)).collect();
            if new_threads.is_empty() {
                break;
            }
            for tid in new_threads {
                match self.open(Subject::Thread(tid), false) {
                    Ok(()) | Err(Error::NoSuchProcess(_)) => {}
                    Err(error) => {
                        self.events.truncate(first_event);
                        return Err(if matches!(error, Error::NotOurs(_)) {
                            Error::NotOurs(pid)
                        } else {
                            error
                        });
                    }
                }
            }
        }
        if self.events.len() == first_event {
            return Err(Error::NoSuchProcess(pid));
        }
        self.tracker.tasks.targets.add_pid(pid);
        self.take_in(builder, pid);
        self.enable_from(first_event)
    }

    fn take_in(&mut self, builder: &mut Builder, pid: u32) {
        let time_ns = self.elapsed_ns();
        self.tracker.tasks.take_in(builder, time_ns, pid);
    }

    /// Opens the sources that belong on this subject, on every CPU. Unless they wait for an exec, only
    /// that for lifetimes starts at once, so that nothing is missed before `/proc` is read.
    fn open(&mut self, subject: Subject, on_exec: bool) -> Result<(), Error> {
        let (sample_rings, mapping_rings) = (self.rings.for_samples(), self.rings.for_mappings());
        for (sample_ring, mapping_ring) in sample_rings.iter().zip(mapping_rings) {
            let mut leader = 0;
            for (index, source) in self.sources.all.iter().enumerate() {
                if (subject == Subject::Machine) != (source.machine_wide || self.scope == Scope::Machine) {
                    continue;
                }
                let is_lifetimes = matches!(source.role, Role::Lifetimes);
                let mut attributes = source.attributes_on(sample_ring.cpu);
                if subject != Subject::Machine {
                    attributes.set_inherit(1);
                    attributes.set_inherit_thread((self.scope == Scope::Targets).into());
                }
                attributes.set_enable_on_exec(on_exec.into());
                attributes.set_disabled((!source.in_group && (on_exec || !is_lifetimes)).into());
                if attributes.read_format == 0 {
                    attributes.read_format = sys::PERF_FORMAT_LOST.into();
                }
                let open = || {
                    let leader = source.in_group.then(|| &self.events[leader].0);
                    let event = Event::open_with_fallback(attributes, subject, sample_ring.cpu, leader)?;
                    event.write_to(if is_lifetimes { &mapping_ring.owner } else { &sample_ring.owner })?;
                    if let Some(copier) = self.copier.as_ref().filter(|_| source.deep) {
                        event.set_program(copier.program())?;
                    }
                    io::Result::Ok((event.id()?, event))
                };
                let (id, event) = open().map_err(|cause| Error::of_event(&source.name, subject, cause))?;
                let root = if let Subject::Thread(tid) = subject { tid } else { 0 };
                self.tracker.opened.insert(id, Opened { source: index, root });
                if !source.in_group {
                    leader = self.events.len();
                }
                self.events.push((event, index));
            }
        }
        Ok(())
    }

    fn enable_from(&self, first_event: usize) -> Result<(), Error> {
        let mut events = self.events[first_event..].iter();
        events
            .try_for_each(|(event, _)| event.set_enabled(true))
            .map_err(Error::system("starting the events"))
    }

    /// The time since the start of the trace.
    pub fn elapsed_ns(&self) -> u64 {
        now_ns() - self.tracker.origin_ns
    }

    /// Whether a target is running, as far as the records so far tell. Descendants count.
    pub fn any_alive(&self) -> bool {
        self.tracker.tasks.targets.alive().next().is_some()
    }

    /// Waits until a ring needs draining, one of `wake` is readable, a signal comes or the time is up.
    /// Then it moves what has been recorded into the trace.
    pub fn poll(
        &mut self,
        builder: &mut Builder,
        timeout: Duration,
        wake: &[BorrowedFd],
    ) -> Result<(), Error> {
        let timeout = if self.tracker.tasks.files.is_following { timeout.min(FILE_PAUSE) } else { timeout };
        let timeout = timeout.min(self.tracker.tasks.runtimes.pace());
        let pause = Duration::from_nanos(self.mappings_wake_from_ns.saturating_sub(now_ns()));
        let (rings, timeout) = if pause.is_zero() {
            (&self.rings.all[..], timeout)
        } else {
            (self.rings.for_samples(), timeout.min(pause))
        };
        let watched = rings.iter().map(|ring| ring.owner.as_fd()).chain(wake.iter().copied());
        let mut watched: Vec<_> =
            watched.map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 }).collect();
        let timeout_ms = timeout.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32;
        // SAFETY: the pointer and the count describe `watched`.
        match checked(unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, timeout_ms) }) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                return Err(Error::system("poll")(error));
            }
            _ => {}
        }
        if watched[self.rings.for_samples().len()..rings.len()].iter().any(|ring| ring.revents != 0) {
            self.mappings_wake_from_ns = now_ns() + MAPPING_PAUSE_NS;
        }
        self.round(builder, false);
        Ok(())
    }

    fn round(&mut self, builder: &mut Builder, is_last: bool) {
        let until_ns = now_ns();
        let Self { tracker, sources, .. } = self;
        drain(&mut self.rings.all, until_ns, &self.copier, |entry| {
            tracker.handle(builder, &sources.all, entry)
        });

        let time_ns = until_ns - tracker.origin_ns;
        let first_for_mappings = self.rings.all.len() - self.rings.for_mappings().len();
        self.reread.1 |= tracker.losses.take_affected().into_iter().any(|ring| ring >= first_for_mappings);
        if self.reread.1 && time_ns >= self.reread.0 {
            self.reread = (time_ns + REREAD_PAUSE_NS, false);
            let pids: Vec<u32> = tracker.tasks.targets.alive().collect();
            pids.into_iter().for_each(|pid| tracker.tasks.read_from_proc(builder, time_ns, pid));
        }
        tracker.tasks.end_round(builder, time_ns);
        tracker.tasks.files.end_round(&mut builder.trace, is_last);
        builder.trace.info.duration_ns = time_ns;
    }

    /// Stops recording, moves the rest into the trace and closes it.
    pub fn finish(&mut self, builder: &mut Builder) {
        for (event, _) in &self.events {
            // It fails only for an event that has stopped already.
            let _ = event.set_enabled(false);
        }
        self.round(builder, true);
        let end_ns = builder.trace.info.duration_ns;
        self.tracker.tasks.runtimes.finish(builder, end_ns);
        let mut full_rings =
            (0..self.rings.all.len()).filter(|&ring| self.rings.all[ring].was_nearly_full()).peekable();
        if full_rings.peek().is_some() {
            let plain =
                self.events.iter().filter(|(_, index)| self.sources.all[*index].attributes.read_format == 0);
            let events =
                plain.map(|(event, _)| event).chain(self.copier.iter().flat_map(StackCopier::events));
            match events.map(|event| event.read().ok()?.get(1).copied()).sum() {
                Some(total) => self.tracker.losses.close(builder, end_ns, total, full_rings),
                None => builder.trace.info.notice(
                    "A buffer filled up, and before Linux 6.0 what is lost at the very end cannot be counted.",
                    "Lower --rate.",
                ),
            }
        }
        builder.close(end_ns);
    }

    /// The files of the modules, held open since they were mapped.
    pub fn binaries(&self) -> impl Iterator<Item = (ModuleId, Arc<File>)> {
        self.tracker.tasks.binaries.files.iter().map(|(&module, file)| (module, Arc::clone(file)))
    }
}

fn describe(builder: &mut Builder, cpus: &[u16], period_ns: u64, abilities: Abilities) {
    let info = &mut builder.trace.info;
    settings::describe_machine(info);
    info.cpus = cpus.len() as u32;
    info.sample_interval_ns = period_ns;
    info.started_unix_ns = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64);
    if !abilities.kernel {
        info.notice("User frames only: time in the kernel was not sampled.", KERNEL_REMEDY);
    } else if !abilities.kernel_names {
        let remedy = "Record with sudo, or run `sudo sysctl kernel.kptr_restrict=0`.";
        info.notice(
            "The kernel's functions are hidden from this user, so its time shows as one frame.",
            remedy,
        );
    }
    if !abilities.deep && abilities.copy_bytes < crate::deep::KERNEL_COPY_BYTES {
        let text = format!(
            "Only {} KB of each stack were copied, to fit the memory that may be locked.",
            abilities.copy_bytes / 1024
        );
        info.notice(text, "Lower --rate, or raise `ulimit -l`.");
    }
}
