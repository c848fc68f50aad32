//! A recording: opening the events on the targets, and draining them into a trace.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashSet;
use tracesift_plan::Plan;
use tracesift_runtimes::Runtimes;
use tracesift_trace::{Builder, ModuleId, Targets};

use crate::Error;
use crate::bpf::Copier;
use crate::events::Events;
use crate::kernel::drain::drain;
use crate::kernel::event::{Attributes, Event, Subject};
use crate::kernel::ring::Rings;
use crate::kernel::{now_ns, procfs, settings, wait_for};
use crate::sizes;
use crate::sources::{Abilities, KERNEL_REMEDY, Role, Sources};
use crate::track::{Tasks, Tracker};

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
    events: Events,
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
        let copier =
            Copier::load(&cpus, sizes::deep_copy_bytes(ring_bytes, rate_hz), scope == Scope::Machine).ok();
        let copier = copier.filter(|copier| copier.write_to(rings.for_samples()).is_ok());

        let copy_bytes = sizes::kernel_copy_bytes(ring_bytes, rate_hz);
        let abilities = Abilities {
            cpu: cpus[0],
            kernel,
            kernel_names: kernel_text.is_some(),
            deep: copier.is_some(),
            knows_targets: copier.as_ref().and_then(Copier::mark).is_some(),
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

        let mut events = Events::new(scope, sources, copier, rings);
        events.open(Subject::Machine, false, &mut tracker.opened)?;
        let mut recorder = Self { scope, tracker, events, mappings_wake_from_ns: 0, reread: (0, false) };
        if scope == Scope::Machine {
            procfs::processes().into_iter().for_each(|pid| recorder.take_in(builder, pid));
        }
        recorder.events.enable_from(0)?;
        Ok(recorder)
    }

    /// Records a forked child from the first instruction of the program that it is about to exec.
    pub fn watch_launch(&mut self, builder: &mut Builder, pid: u32) -> Result<(), Error> {
        if self.scope != Scope::Machine {
            self.events.open(Subject::Thread(pid), true, &mut self.tracker.opened)?;
            let tasks = &mut self.tracker.tasks;
            tasks.before_exec = Some(pid);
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
                match self.events.open(Subject::Thread(tid), false, &mut self.tracker.opened) {
                    Ok(()) | Err(Error::NoSuchProcess(_)) => {}
                    Err(error) => {
                        self.events.close_from(first_event);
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
        self.events.enable_from(first_event)
    }

    fn take_in(&mut self, builder: &mut Builder, pid: u32) {
        let time_ns = self.elapsed_ns();
        self.tracker.tasks.take_in(builder, time_ns, pid);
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
        let (all, for_samples) = (&self.events.rings.all[..], self.events.rings.for_samples());
        let (rings, timeout) =
            if pause.is_zero() { (all, timeout) } else { (for_samples, timeout.min(pause)) };
        let watched = rings.iter().map(|ring| ring.owner.as_fd()).chain(wake.iter().copied());
        let states = wait_for(watched, timeout).map_err(Error::system("poll"))?;
        if states[for_samples.len()..rings.len()].iter().any(|&state| state != 0) {
            self.mappings_wake_from_ns = now_ns() + MAPPING_PAUSE_NS;
        }
        let closed = self.events.close_ended();
        self.round(builder, false);
        closed.iter().for_each(|id| _ = self.tracker.opened.remove(id));
        Ok(())
    }

    fn round(&mut self, builder: &mut Builder, is_last: bool) {
        let until_ns = now_ns();
        let Self { tracker, events: Events { sources, rings, copier, .. }, .. } = self;
        drain(&mut rings.all, until_ns, copier, |entry| tracker.handle(builder, &sources.all, entry));

        let time_ns = until_ns - tracker.origin_ns;
        let first_for_mappings = rings.all.len() - rings.for_mappings().len();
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
        self.events.disable();
        self.round(builder, true);
        let end_ns = builder.trace.info.duration_ns;
        self.tracker.tasks.runtimes.finish(builder, end_ns);
        let rings = &self.events.rings.all;
        let mut full_rings = (0..rings.len()).filter(|&ring| rings[ring].was_nearly_full()).peekable();
        if full_rings.peek().is_some() {
            match self.events.lost() {
                Some(total) => self.tracker.losses.close(builder, end_ns, total, full_rings),
                None => builder.trace.info.notice(
                    "A buffer filled up, and before Linux 6.0 what is lost at the very end cannot be counted.",
                    "Lower --rate.",
                ),
            }
        }
        self.tell_of_short_threads(builder);
        builder.close(end_ns);
    }

    /// A thread's own timer starts with it, so on average half an interval of each goes unsampled.
    fn tell_of_short_threads(&self, builder: &mut Builder) {
        let trace = &mut builder.trace;
        let (threads, interval_ns) = (trace.threads.len() as u64, trace.info.sample_interval_ns);
        let missed_ns = threads * interval_ns / 2;
        if let Some(timed_ns) =
            self.events.timed_ns().filter(|&timed_ns| threads >= 20 && missed_ns * 20 > timed_ns)
        {
            let text = format!(
                "Short threads are under-counted: each of the {threads} loses up to {} µs, of {} ms of CPU time in all.",
                interval_ns / 1000,
                timed_ns / 1_000_000,
            );
            trace.info.notice(text, "Raise --rate, or record with sudo at the default rate.");
        }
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
    if !abilities.deep && abilities.copy_bytes < crate::bpf::KERNEL_COPY_BYTES {
        let text = format!(
            "Only {} KB of each stack were copied, to fit the memory that may be locked.",
            abilities.copy_bytes / 1024
        );
        info.notice(text, "Lower --rate, or raise `ulimit -l`.");
    }
}
