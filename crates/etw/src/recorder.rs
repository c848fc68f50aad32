//! One recording, from the start of its session to its finished output.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tracesift_etl::decode::hook;
use tracesift_etl::{Header, LiveFilter, Record};
use tracesift_plan::{Plan, known};
use tracesift_trace::{Builder, Info, Targets};
use windows_sys::Win32::Foundation::ERROR_TIMEOUT;

use crate::consumer::Consumer;
use crate::counters::Selection;
use crate::lease::Lease;
use crate::merge::Merger;
use crate::providers::Resolved;
use crate::session::Lost;
use crate::sink::{EtlOutput, Sink};
use crate::{Error, dotnet, kernel, providers, session, system, tolerate};

/// ETW itself delivers partly filled buffers once a second.
const FLUSH_PERIOD: Duration = Duration::from_secs(1);

pub struct Settings<'a> {
    pub plan: &'a Plan,
    /// Whether the descendants of a target are targets, those that already run included.
    pub children: bool,
    pub whole_machine: bool,
    /// With a file, the events go there, and the [`Builder`] gets only notices.
    pub etl: Option<EtlOutput>,
}

/// Dropping it stops the session and puts the machine's sampling intervals back.
pub struct Recorder {
    // The session has to stop before the consumer is waited for.
    lease: Lease,
    consumer: Consumer,
    /// What to keep, until the first poll hands it to the consumer.
    selection: Option<tracesift_etl::Selection>,
    attached: Vec<u32>,
    follows_children: bool,
    providers: Vec<Resolved>,
    counters: Selection,
    merger: Merger,
    header: Header,
    /// The sink is made once the first event has given the clock its zero.
    output: Option<EtlOutput>,
    sink: Option<Sink>,
    started: Instant,
    flushed: Instant,
    samples: u64,
    stopped_outside: bool,
}

impl Recorder {
    /// Starts the session. Name the targets next, and then poll at once.
    pub fn new(settings: Settings, builder: &mut Builder) -> Result<Self, Error> {
        let (Settings { plan, children, whole_machine, etl }, info) = (settings, &mut builder.trace.info);
        system::check_version()?;
        let mut providers = providers::resolve(plan, info)?;
        let counters = Selection::resolve(&plan.counters, info)?;
        system::enable_profile_privilege()?;
        let targets = if whole_machine { Targets::everything() } else { Targets::new(children) };
        let kept_providers =
            providers.iter().map(|provider| (provider.guid, provider.settings.clone())).collect();
        let selection = tracesift_etl::Selection {
            providers: kept_providers,
            ..tracesift_etl::Selection::new(targets, plan)
        };

        let (started, mut header) = (Instant::now(), system::header());
        let lease = kernel::start(plan, &counters, info)?;
        let consumer = Consumer::open(&lease.name)?;
        if consumer.ticks_a_second != 0 {
            header.perf_frequency = consumer.ticks_a_second;
        }
        dotnet::name_new_methods(&mut providers);
        for provider in &providers {
            let result = provider.start(lease.handle);
            // The provider is on even so, in every process but the one that kept us waiting.
            let is_late = matches!(result, Err(Error::Call { code: ERROR_TIMEOUT, .. }));
            tolerate(provider.settings.strict && !is_late, info, result)?;
        }
        info.architecture = std::env::consts::ARCH.into();
        Ok(Self {
            lease,
            consumer,
            selection: Some(selection),
            attached: Vec::new(),
            follows_children: children,
            providers,
            counters,
            merger: Merger::new(),
            header,
            output: etl,
            sink: None,
            started,
            flushed: started,
            samples: 0,
            stopped_outside: false,
        })
    }

    fn targets(&mut self) -> &mut Targets {
        &mut self.selection.as_mut().expect("targets are named before the first poll").targets
    }

    /// Records a process that was created suspended.
    ///
    /// # Panics
    /// After the first poll, as do [`Recorder::attach`] and [`Recorder::watch_name`]: the kernel lists
    /// the threads and images of running processes only once.
    pub fn watch_launch(&mut self, pid: u32) {
        self.targets().add_pid(pid);
    }

    /// Records a running process.
    pub fn attach(&mut self, pid: u32) {
        self.targets().add_pid(pid);
        self.attached.push(pid);
    }

    /// Records every process with this file name, whenever it starts.
    pub fn watch_name(&mut self, name: &str) {
        self.targets().add_name(name);
    }

    /// Moves the events that have come into the output, without waiting for more.
    pub fn poll(&mut self, builder: &mut Builder) -> Result<(), Error> {
        self.begin(&mut builder.trace.info);
        if self.consumer.has_ended() {
            self.consumer.finish()?;
            self.stopped_outside = true;
        }
        self.drain(builder)?;
        if self.flushed.elapsed() >= FLUSH_PERIOD {
            self.flushed = Instant::now();
            self.note_losses(session::lost(&self.lease.name).unwrap_or_default());
            if let Some(sink) = &mut self.sink {
                sink.flush(&self.header, self.started.elapsed().as_nanos() as u64, builder)?;
            }
        }
        Ok(())
    }

    /// Whether a target or one of its descendants is running, as far as the events have come.
    pub fn any_alive(&self) -> bool {
        // The event that told of a process's end may be among the lost.
        let has_lost = self.header.events_lost != 0 || self.header.buffers_lost != 0;
        self.consumer
            .kept
            .alive()
            .is_none_or(|pids| pids.into_iter().any(|pid| !(has_lost && system::has_ended(pid, None))))
    }

    /// How much longer the first events may be held back for the opening rundown.
    pub fn held_back(&self) -> Duration {
        let left = LiveFilter::PATIENCE.saturating_sub(self.started.elapsed());
        if self.consumer.kept.alive().is_none() { left } else { Duration::ZERO }
    }

    /// Whether a poll has found that another program stopped the session. [`Recorder::finish`] still gives a whole file.
    pub fn stopped_outside(&self) -> bool {
        self.stopped_outside
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn lost_events(&self) -> u64 {
        self.header.events_lost.into()
    }

    /// The size of the .etl file so far, if that is the output.
    pub fn etl_bytes(&self) -> Option<u64> {
        self.sink.as_ref()?.etl_bytes()
    }

    /// Asks the providers for the state that a profile wants in every saved file. Their events take a
    /// second to arrive.
    pub fn capture_state(&self, info: &mut Info) {
        for provider in &self.providers {
            let _ =
                tolerate(false, info, provider.capture(self.lease.handle, provider.settings.capture_on_save));
        }
    }

    /// Stops the session, takes its last events, and closes the trace or the .etl file.
    pub fn finish(&mut self, builder: &mut Builder) -> Result<(), Error> {
        let info = &mut builder.trace.info;
        self.begin(info);
        if !self.consumer.has_ended() {
            self.capture_state(info);
            if self.follows_children && !self.attached.is_empty() {
                let mut descendants = self.consumer.kept.alive().unwrap_or_default();
                descendants.retain(|pid| !self.attached.contains(pid));
                self.name_old_methods(Some(&descendants), info);
            }
        }
        self.header.end_time = self.header.start_time + (self.started.elapsed().as_nanos() / 100) as u64;
        let lost = self.lease.end().unwrap_or_else(|error| {
            info.notice(format!("The last second may be missing: {error}."), "");
            self.consumer.close();
            Lost::default()
        });
        if let Err(error) = self.consumer.finish() {
            info.notice(format!("The recording ends early: {error}."), "");
        }
        self.consumer.close();
        self.note_losses(lost);
        self.consumer.kept.first_tick.get_or_init(|| 0);
        self.drain(builder)?;
        if self.header.buffers_lost > 0 && self.etl_bytes().is_some() {
            let text = format!("{} whole buffers of events were lost.", self.header.buffers_lost);
            builder.trace.info.notice(text, "Record fewer events, or with more buffers.");
        }
        self.sink.take().map_or(Ok(()), |sink| sink.finish(&self.header, builder))
    }

    fn begin(&mut self, info: &mut Info) {
        let Some(selection) = self.selection.take() else { return };
        let pids = (!selection.targets.is_everything()).then_some(&self.attached[..]);
        self.consumer.begin(LiveFilter::new(selection, &self.header));
        self.name_old_methods(pids, info);
    }

    fn name_old_methods(&self, pids: Option<&[u32]>, info: &mut Info) {
        // This would turn the provider off for a plan that has it on.
        let is_on =
            |provider: &Resolved| provider.guid == known::DOTNET_RUNDOWN && !provider.settings.capture_only;
        if !self.providers.iter().any(is_on) {
            let _ = tolerate(false, info, dotnet::name_old_methods(self.lease.handle, pids));
        }
    }

    fn drain(&mut self, builder: &mut Builder) -> Result<(), Error> {
        let Some(&first_tick) = self.consumer.kept.first_tick.get() else { return Ok(()) };
        let sink = match &mut self.sink {
            Some(sink) => sink,
            None => {
                self.header.first_tick = first_tick;
                let sink = self.sink.insert(Sink::new(self.output.take(), &self.header)?);
                self.merger.begin(first_tick, &self.counters, &self.lease.intervals, &mut |record| {
                    sink.push(record, builder)
                });
                sink
            }
        };
        let mut emit = |record: &Record| sink.push(record, builder);
        for record in self.consumer.kept.take().iter() {
            self.samples += u64::from(record.hook() == Some(hook::SAMPLE));
            self.merger.push(&record, &mut emit);
        }
        Ok(())
    }

    /// The totals only grow, and a session that is gone reports none.
    fn note_losses(&mut self, lost: Lost) {
        let dropped = self.consumer.kept.dropped.load(Ordering::Relaxed).try_into().unwrap_or(u32::MAX);
        self.header.events_lost = self.header.events_lost.max(lost.events.saturating_add(dropped));
        self.header.buffers_lost = self.header.buffers_lost.max(lost.buffers);
    }
}
