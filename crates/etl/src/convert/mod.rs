//! Turns records into the rows of a trace.
//!
//! ETW says much only afterwards: a stack's user half, a key's frames, a thread's process, a method's or
//! a file's name. So records first become small rows that refer to what is still to come, and are
//! resolved later: all at the end for a file, and a second behind for a live session.

mod code;
mod context;
mod events;
mod files;
mod frames;
mod notes;
mod paths;
mod places;
mod regions;
mod samples;
mod slots;
mod tasks;
mod texts;
mod waits;
mod walks;
mod whole_file;

use tracesift_trace::{Builder, Loss, Trace};

use crate::Damage;
use crate::decode::{
    Addresses, ClrEvent, Decoded, Frequent, Method, Owner, Walk, decode_frequent, decode_rare, hook,
};
use crate::header::{Clock, Header};
use crate::record::{NO_ID, Record};
use context::{Context, Moment, take_due};
use samples::TIMER;
use tasks::Task;
pub use whole_file::{read_totals, read_trace};

/// Three times the longest that a user half was seen to lag.
const LAG_NS: u64 = 1_000_000_000;

/// Which records become events. Samples, stacks and context switches never do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Events {
    None,
    /// What the programs did, without the records that only describe the machine and the trace.
    Recorded,
    #[default]
    All,
}

/// Takes the records of one trace in time order. Every call gets the same [`Builder`].
pub struct Converter {
    header: Header,
    clock: Clock,
    wanted: Events,
    now_ns: u64,
    loss_notices: u64,
    context: Context,
    samples: samples::Samples,
    waits: waits::Waits,
    files: files::Files,
    events: events::EventQueue,
}

impl Converter {
    pub fn new(header: &Header, events: Events) -> Self {
        Self {
            header: header.clone(),
            clock: header.clock(),
            wanted: events,
            now_ns: 0,
            loss_notices: 0,
            context: Context::default(),
            samples: samples::Samples::default(),
            waits: waits::Waits::default(),
            files: files::Files::default(),
            events: events::EventQueue::default(),
        }
    }

    #[inline]
    pub fn push(&mut self, record: &Record<'_>, builder: &mut Builder) {
        let time_ns = self.clock.ns(record.time);
        self.now_ns = self.now_ns.max(time_ns);
        let tasks = &mut self.context.tasks;
        let at = |task| Moment { time_ns, task, cpu: record.cpu };
        match decode_frequent(record) {
            Some(Frequent::Sample { address, tid }) => self.samples.push(at(tasks.task(tid)), address, TIMER),
            Some(Frequent::Walk(walk)) => _ = self.push_walk(&walk, record.cpu),
            Some(Frequent::Switch(switch)) => {
                let (old, new) = (tasks.task(switch.old_tid), tasks.task(switch.new_tid));
                let ran_since_last_switch = self.waits.running(record.cpu) == Some(old);
                self.samples.gather(at(old), record.counters(), ran_since_last_switch);
                self.waits.switch(at(old), switch.old_runnable, new);
            }
            Some(Frequent::Interrupt) if self.wanted == Events::None => {}
            Some(Frequent::Interrupt) => self.queue_event(Decoded::INTERRUPT, record, time_ns, builder),
            None => self.push_rare(record, time_ns, builder),
        }
    }

    fn push_walk(&mut self, walk: &Walk<'_>, cpu: u16) -> walks::Halves {
        let Context { tasks, walks, .. } = &mut self.context;
        let at = Moment { time_ns: self.clock.ns(walk.event_time), task: tasks.task(walk.tid), cpu };
        let logged = walks.logged(walk);
        let completed = walks.complete(at, logged);
        if at.task == Task::IDLE && logged.user.is_some() {
            self.samples.distrust_sums();
        }
        let innermost = walk.listed().and_then(|mut frames| frames.next());
        if !innermost.is_some_and(|address| self.samples.attach(at, address, completed)) {
            walks.add(at, logged, completed);
        }
        logged
    }

    #[inline(never)]
    fn push_rare(&mut self, record: &Record<'_>, time_ns: u64, builder: &mut Builder) {
        let Context { tasks, frames, walks, .. } = &mut self.context;
        let at = |task| Moment { time_ns, task, cpu: record.cpu };
        let decoded = decode_rare(record);
        match decoded {
            Decoded::Sample { address, tid, source } => {
                return self.samples.push(at(tasks.task(tid)), address, source);
            }
            Decoded::StackDefinition { key, frames } => return walks.define(key, frames),
            Decoded::SwitchBatch(batch) => {
                for left in batch {
                    let time_ns = self.clock.ns(left.time);
                    let at = Moment { time_ns, ..at(tasks.task_at(left.tid, time_ns)) };
                    self.waits.departure(at, left.is_runnable(self.header.os_build));
                }
                return;
            }
            Decoded::Ready { tid, by_interrupt } => {
                let logger = Some(record.context().1).filter(|&tid| tid != NO_ID).map(|tid| tasks.task(tid));
                return self.waits.ready(at(tasks.task(tid)), logger, by_interrupt);
            }
            Decoded::Process(process) => tasks.process(time_ns, &process, builder),
            Decoded::Thread(thread) => {
                tasks.thread(time_ns, &thread, builder, |ended| self.waits.ended(at(ended)))
            }
            Decoded::ThreadName { pid, tid, name } => tasks.name(pid, tid, &name.text(), builder),
            Decoded::Image(image) => frames.code().image(time_ns, &image, builder),
            Decoded::ImageId { pid, base, id } => frames.code().identity(time_ns, pid, base, id, builder),
            Decoded::Volume { device, drive } => frames.code().paths.add_volume(device.text(), drive.text()),
            Decoded::WindowsFolder(folder) => frames.code().paths.set_windows_folder(&folder.text()),
            Decoded::Interval { source, interval, name } => {
                self.samples.set_interval(time_ns, source, interval, name.text())
            }
            Decoded::CounterNames(names) => self.samples.name_gathered(names),
            Decoded::Io(io) => self.files.begin(at(tasks.task(io.tid)), &io, &self.clock),
            Decoded::IoEnd { irp, bytes, failed } => {
                self.files.end(time_ns, irp, if failed { 0 } else { bytes })
            }
            Decoded::FileName(name) => self.files.name(&name),
            Decoded::Loss => {
                self.loss_notices += 1;
                self.waits.lost(at(Task::IDLE));
            }
            Decoded::Provider(descriptor) => {
                if let Some(ClrEvent::Method(phase)) = ClrEvent::of(&descriptor)
                    && let Some(method) = Method::parse(record.payload())
                {
                    frames.code().method(time_ns, builder.process(record.context().0), phase, &method);
                }
            }
            Decoded::Other(_) if record.hook() == Some(hook::CPU_CONFIG) => describe_machine(record, builder),
            _ => {}
        }
        if self.wanted != Events::None {
            self.queue_event(decoded, record, time_ns, builder);
        }
    }

    fn queue_event(
        &mut self,
        decoded: Decoded<'_>,
        record: &Record<'_>,
        time_ns: u64,
        builder: &mut Builder,
    ) {
        self.events.schemas.observe(record);
        if self.wanted == Events::Recorded && !events::is_activity(&decoded) {
            return;
        }
        let Context { tasks, walks, .. } = &mut self.context;
        let (pid, tid) = record.context();
        let task = match decoded {
            Decoded::Io(io) => tasks.task(io.tid),
            Decoded::Other(Owner::Thread(tid)) => tasks.task(tid),
            Decoded::Other(Owner::Running) => {
                self.waits.running(record.cpu).unwrap_or_else(|| tasks.task(NO_ID))
            }
            Decoded::Thread(thread) if thread.pid != pid => tasks.task(thread.tid),
            Decoded::Process(crate::decode::Process { pid: owner, .. })
            | Decoded::Image(crate::decode::Image { pid: owner, .. })
            | Decoded::Other(Owner::Process(owner))
                if owner != pid =>
            {
                tasks.in_process(owner, NO_ID, builder)
            }
            _ => tasks.in_process(pid, tid, builder),
        };
        let at = Moment { time_ns, task, cpu: record.cpu };
        if let Decoded::Provider(descriptor) = decoded
            && ClrEvent::of(&descriptor) == Some(ClrEvent::Stack)
        {
            self.events.attach_clr_stack(
                task,
                Addresses::of_clr_event(record.payload()).map(|frames| walks.whole(frames)),
            );
        }
        self.events.push(at, record, Addresses::attached(record).map(|frames| walks.whole(frames)));
    }

    /// Adds the rows that are over a second old to the trace. A live recorder calls it before each write.
    pub fn flush(&mut self, builder: &mut Builder) {
        self.context.frames.provisional = true;
        self.begin_resolving(self.now_ns.saturating_sub(LAG_NS), builder).make_waits(builder);
        self.resolve_rows(builder);
    }

    /// Adds all that is left, and closes the trace. `header` has the final end time and losses.
    pub fn finish(mut self, header: &Header, builder: &mut Builder) {
        self.context.frames.provisional = false;
        self.files.close();
        let steps = self.begin_resolving(u64::MAX, builder);
        // A rundown can follow the last switch by seconds, in which no thread is known to wait.
        let switches_end_ns =
            header.duration_ns().filter(|&end_ns| end_ns < self.now_ns.saturating_add(LAG_NS));
        let end_ns = switches_end_ns.filter(|_| self.waits.any()).unwrap_or(self.now_ns);
        let mut lent = builder.lend_waits();
        let make_waits = || {
            steps.make_waits(&mut lent);
            lent.close(end_ns);
            lent.trace.settle();
        };
        tracesift_parallel::both(steps.are_many(), make_waits, || self.resolve_rows(builder));
        builder.take_back_waits(lent);
        let trace = &mut builder.trace;
        trace.info.duration_ns = trace.info.duration_ns.max(end_ns).max(self.now_ns);
        let count = u64::from(header.events_lost).max(self.loss_notices);
        if count > 0 {
            trace.losses.push(Loss { start_ns: 0, end_ns: self.now_ns, count });
        }
        if header.buffers_lost > 0 {
            let text = format!(
                "{} whole buffers of events were lost, which the count of lost events leaves out.",
                header.buffers_lost
            );
            trace.info.notice(text, "Record fewer events, or with more buffers.");
        }
    }

    /// Makes the rows before this time due.
    fn begin_resolving(&mut self, due_ns: u64, builder: &mut Builder) -> waits::Steps {
        let Self { header, context, .. } = self;
        let info = &mut builder.trace.info;
        "ETW".clone_into(&mut info.source);
        info.os = format!("Windows {}.{}.{}", header.os_major, header.os_minor, header.os_build);
        (info.cpus, info.started_unix_ns) = (header.processors, header.started_unix_ns());

        context.due_ns = due_ns;
        context.frames.revisit(&context.walks, builder);
        self.waits.resolve(context, builder)
    }

    fn resolve_rows(&mut self, builder: &mut Builder) {
        let context = &mut self.context;
        self.samples.resolve(context, builder);
        self.files.resolve(context, builder);
        self.events.resolve(context, builder);
        context.walks.forget_before(context.due_ns);
    }

    pub(crate) fn into_trace(self, header: &Header, damage: Damage, mut builder: Builder) -> Trace {
        self.finish(header, &mut builder);
        let mut trace = builder.trace;
        if let Some(text) = damage.describe() {
            trace.complete = false;
            trace.info.notice(text, "Copy the file again.");
        }
        trace.settle();
        trace
    }
}

fn describe_machine(record: &Record<'_>, builder: &mut Builder) {
    if let Some(fields) = record.payload().skip(20) {
        builder.trace.info.host = fields.wide().text();
    }
}
