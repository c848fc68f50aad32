//! Keeps the records of the targets, and all that those need to be understood.
//!
//! A record is kept only for a reason, so one of an unknown kind cannot leak another process's data.

mod files;
mod live;
mod survey;

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_plan::{Guid, Plan, Provider, known};
use tracesift_trace::Targets;

pub use live::LiveFilter;
pub use survey::Survey;

use crate::decode::{self, ClrEvent, Decoded, Lifetimes, MANIFEST_EVENT, Owner, Phase, decode, hook};
use crate::header::Header;
use crate::record::{Descriptor, Held, NO_ID, Record};

/// What to keep.
#[derive(Clone, Debug)]
pub struct Selection {
    pub targets: Targets,
    /// Context switches and wake-ups.
    pub switches: bool,
    pub providers: Vec<(Guid, Provider)>,
    /// From the start of the trace.
    pub range_ns: RangeInclusive<u64>,
}

impl Selection {
    /// All the time, and those of the plan's providers whose GUIDs need no look-up.
    pub fn new(targets: Targets, plan: &Plan) -> Self {
        let providers =
            plan.session_providers().into_iter().filter_map(|one| Some((one.source.guid()?, one)));
        let switches = plan.records_switches() || plan.has_keyword("ReadyThread");
        Self { targets, switches, providers: providers.collect(), range_ns: 0..=u64::MAX }
    }
}

/// A thread of a target.
#[derive(Debug, Default)]
struct Thread {
    /// The times of its last kept events, which stack records name.
    recent: [u64; 8],
    next_recent: usize,
    /// A kept kernel half waits for the next user half, whichever event that one names.
    owed_user_half: bool,
    /// A kept switch took it off the CPU, so the one that ends the wait is needed at any time.
    waiting: bool,
}

#[derive(Debug, Default)]
struct Processor {
    running: Option<u32>,
    /// The last dropped batch of switches. Its end is when the next batch's first thread came in.
    batch: Held,
}

/// Takes records in time order, and emits the kept ones in time order.
#[derive(Debug)]
pub struct Filter {
    targets: Targets,
    switches: bool,
    providers: Vec<(Guid, Provider)>,
    range: RangeInclusive<u64>,
    lifetimes: Lifetimes,
    threads: FxHashMap<u32, Thread>,
    /// Stack keys that kept records have used since the keys were last defined.
    keys: FxHashSet<u64>,
    files: files::Files,
    processors: Vec<Processor>,
    has_switch_batches: bool,
    /// When each thread began the wait that reaches into the time range.
    waiting_since: FxHashMap<u32, u64>,
}

impl Filter {
    /// `survey` has seen the records that will be pushed.
    pub fn new(selection: Selection, header: &Header, survey: &Survey) -> Self {
        let mut filter = Self::unprepared(selection, header);
        filter.prepare(survey);
        filter
    }

    fn unprepared(selection: Selection, header: &Header) -> Self {
        let Selection { targets, switches, providers, range_ns } = selection;
        let (clock, (from_ns, to_ns)) = (header.clock(), range_ns.into_inner());
        let from = if from_ns == 0 { 0 } else { clock.tick(from_ns) };
        let to = to_ns.checked_add(1).map_or(u64::MAX, |after_ns| clock.tick(after_ns).saturating_sub(1));
        Self {
            targets,
            switches,
            providers,
            range: from..=to,
            lifetimes: Lifetimes::default(),
            threads: FxHashMap::default(),
            keys: FxHashSet::default(),
            files: files::Files::default(),
            processors: Vec::new(),
            has_switch_batches: false,
            waiting_since: FxHashMap::default(),
        }
    }

    fn prepare(&mut self, survey: &Survey) {
        for elder in survey.elders() {
            self.lifetimes.begins(elder.pid, elder.parent_pid, Phase::Rundown);
            self.targets.process_started(elder.pid, Some(elder.parent_pid), &elder.name);
        }
        let threads = survey.elder_threads().filter(|&(_, pid)| self.targets.contains(pid));
        self.threads.extend(threads.map(|(tid, _)| (tid, Thread::default())));
        self.has_switch_batches = survey.has_switch_batches;
        self.waiting_since.clone_from(&survey.waiting_since);
    }

    #[inline]
    pub fn push(&mut self, record: &Record<'_>, emit: &mut impl FnMut(&Record<'_>)) {
        if self.keeps(record, emit) {
            emit(record);
        }
    }

    #[inline]
    fn keeps(&mut self, record: &Record<'_>, emit: &mut impl FnMut(&Record<'_>)) -> bool {
        match decode(record) {
            Decoded::Sample { tid, .. } => self.event_of(tid, record),
            Decoded::Walk(walk) => self.walk(&walk),
            Decoded::StackDefinition { key, .. } => self.keys.remove(&key),
            Decoded::Switch(switch) => self.switches && self.switch(&switch, record),
            Decoded::SwitchBatch(batch) => self.switches && self.switch_batch(batch, record, emit),
            Decoded::Ready { tid, .. } => self.switches && self.ready(tid, record),
            Decoded::Process(process) => self.process(&process) && self.with_own_stack(record),
            Decoded::Thread(thread) => self.thread(&thread) && self.with_own_stack(record),
            Decoded::ThreadName { pid, .. } => self.targets.contains(pid),
            Decoded::Image(image) => {
                (image.pid == 0 || self.targets.contains(image.pid)) && self.with_own_stack(record)
            }
            Decoded::ImageId { pid, .. } => pid == 0 || self.targets.contains(pid),
            Decoded::Io(io) => {
                let kept = self.event_of(io.tid, record);
                if kept {
                    self.files.used(&io, record, emit);
                } else {
                    self.files.ended(io.irp);
                }
                kept
            }
            Decoded::IoEnd { irp, .. } => self.files.ended(irp) && self.with_own_stack(record),
            Decoded::FileName(name) => self.files.named(&name, record),
            Decoded::Schema(provider) => self.enabled(provider).is_some(),
            Decoded::Provider(descriptor) => self.provider_event(&descriptor, record),
            Decoded::Other(Owner::Thread(tid)) => self.event_of(tid, record),
            Decoded::Other(Owner::Process(pid)) => {
                self.in_range(record) && self.targets.contains(pid) && self.with_own_stack(record)
            }
            Decoded::Other(Owner::Running) if !self.targets.is_everything() => {
                self.running(record).is_some_and(|tid| self.event_of(tid, record))
            }
            Decoded::Other(Owner::Running | Owner::Unknown) => {
                self.targets.is_everything() && self.in_range(record) && record.hook() != Some(hook::HEADER)
            }
            Decoded::Interval { .. }
            | Decoded::CounterNames(_)
            | Decoded::Volume { .. }
            | Decoded::WindowsFolder(_)
            | Decoded::Loss
            | Decoded::Other(Owner::Machine) => true,
        }
    }

    #[inline]
    fn in_range(&self, record: &Record<'_>) -> bool {
        self.range.contains(&record.time)
    }

    #[inline]
    fn target_thread(&mut self, tid: u32) -> Option<&mut Thread> {
        if self.targets.is_everything() {
            Some(self.threads.entry(tid).or_default())
        } else {
            self.threads.get_mut(&tid)
        }
    }

    /// Whether an event of this thread is kept. If so, its stack will be.
    #[inline]
    fn event_of(&mut self, tid: u32, record: &Record<'_>) -> bool {
        self.in_range(record)
            && self.target_thread(tid).map(|thread| thread.expect_stack(record.time)).is_some()
    }

    /// Keeps the stack of a kept record, if a target's thread logged it. Always true.
    fn with_own_stack(&mut self, record: &Record<'_>) -> bool {
        self.logger(record).map(|tid| self.event_of(tid, record));
        true
    }

    fn logger(&self, record: &Record<'_>) -> Option<u32> {
        Some(record.context().1).filter(|&tid| tid != NO_ID).or_else(|| self.running(record))
    }

    fn running(&self, record: &Record<'_>) -> Option<u32> {
        self.processors.get(usize::from(record.cpu))?.running
    }

    fn processor(&mut self, record: &Record<'_>) -> &mut Processor {
        crate::slot(&mut self.processors, record.cpu.into())
    }

    #[inline]
    fn walk(&mut self, walk: &decode::Walk<'_>) -> bool {
        // Idle threads share one id, and a batched switch comes after its stack: neither can be looked up.
        let unlisted =
            walk.tid == 0 || self.switches && self.has_switch_batches || self.targets.is_everything();
        let assumed = unlisted && self.range.contains(&walk.event_time);
        let Some(thread) = self.target_thread(walk.tid) else { return false };
        let halves @ [kernel, user] = walk.halves();
        let kept =
            assumed || thread.recent.contains(&walk.event_time) || user.is_some() && thread.owed_user_half;
        if kept {
            thread.owed_user_half = user.is_none() && (kernel.is_some() || thread.owed_user_half);
            let key = |half| if let Some(decode::WalkFrames::Key(key)) = half { Some(key) } else { None };
            self.keys.extend(halves.into_iter().filter_map(key));
        }
        kept
    }

    fn switch(&mut self, switch: &decode::Switch, record: &Record<'_>) -> bool {
        let in_range = self.in_range(record);
        let mut kept = false;
        if let Some(thread) = self.target_thread(switch.new_tid).filter(|thread| in_range || thread.waiting) {
            thread.expect_stack(record.time);
            (thread.waiting, kept) = (false, true);
        }
        let is_needed = kept || self.waits_in_range(switch.old_tid, record.time);
        if let Some(thread) = self.target_thread(switch.old_tid).filter(|_| is_needed) {
            (thread.waiting, kept) = (true, true);
        }
        self.processor(record).running = in_range.then_some(switch.new_tid);
        kept
    }

    /// Whether a thread that leaves the CPU at this time waits during the time range.
    #[inline]
    fn waits_in_range(&self, tid: u32, time: u64) -> bool {
        self.range.contains(&time) || self.waiting_since.get(&tid) == Some(&time)
    }

    fn switch_batch(
        &mut self,
        batch: decode::SwitchBatch<'_>,
        record: &Record<'_>,
        emit: &mut impl FnMut(&Record<'_>),
    ) -> bool {
        self.has_switch_batches = true;
        let mut first_kept = None;
        for (position, left) in batch.enumerate() {
            // Only a thread's next departure tells when it came back.
            let waits = self.waits_in_range(left.tid, left.time);
            if self
                .target_thread(left.tid)
                .is_some_and(|thread| std::mem::replace(&mut thread.waiting, waits) || waits)
            {
                first_kept.get_or_insert(position);
            }
        }
        let previous = &mut self.processor(record).batch;
        match first_kept {
            None => previous.hold(record),
            Some(0) => previous.release(record, emit),
            Some(_) => previous.release(record, &mut |_| {}),
        }
        first_kept.is_some()
    }

    fn ready(&mut self, tid: u32, record: &Record<'_>) -> bool {
        let in_range = self.in_range(record);
        let by_target = self.logger(record).is_some_and(|waker| self.event_of(waker, record));
        by_target || self.target_thread(tid).is_some_and(|thread| in_range || thread.waiting)
    }

    fn process(&mut self, process: &decode::Process<'_>) -> bool {
        if self.lifetimes.begins(process.pid, process.parent_pid, process.phase) {
            self.targets.process_started(process.pid, Some(process.parent_pid), &process.name());
        }
        if process.phase == Phase::End {
            self.targets.process_ended(process.pid);
        }
        self.targets.contains(process.pid)
    }

    /// A thread stays after its end, for the records that come late, until another takes its id.
    fn thread(&mut self, thread: &decode::Thread<'_>) -> bool {
        let kept = self.targets.contains(thread.pid);
        if !kept || thread.phase == Phase::Start {
            self.threads.remove(&thread.tid);
        }
        if kept {
            self.threads.entry(thread.tid).or_default();
        }
        kept
    }

    fn enabled(&self, guid: Guid) -> Option<&Provider> {
        self.providers.iter().find(|(known, _)| *known == guid).map(|(_, provider)| provider)
    }

    fn provider_event(&mut self, descriptor: &Descriptor, record: &Record<'_>) -> bool {
        let Descriptor { provider, id, level, keywords, .. } = *descriptor;
        let names_code = matches!(ClrEvent::of(descriptor), Some(ClrEvent::Method(_) | ClrEvent::Module));
        let wanted = |settings: &Provider| {
            let stack_of_event = settings.stack && (provider, id) == (known::DOTNET_RUNTIME, 82);
            id == MANIFEST_EVENT
                || self.in_range(record) && (stack_of_event || settings.passes(id, level, keywords))
        };
        (names_code || self.enabled(provider).is_some_and(wanted))
            && self.targets.contains(record.context().0)
            && self.with_own_stack(record)
    }
}

impl Thread {
    #[inline]
    fn expect_stack(&mut self, time: u64) {
        self.recent[self.next_recent % 8] = time;
        self.next_recent = self.next_recent.wrapping_add(1);
    }
}
