//! Turns the kernel's records into rows of the trace.

pub mod binaries;
mod bundles;
mod files;
mod losses;
mod stacks;
mod tasks;

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, Event, Sample as Row, StackId, ThreadId, Value, Waker};
use tracesift_unwind::Piece;

use self::losses::Losses;
pub use self::tasks::Tasks;
use crate::bpf::paths_and_stack;
use crate::kernel::drain::Entry;
use crate::records::{Format, Origin, Record, Sample};
use crate::sources::{Role, Source};

/// What an event's id stands for.
#[derive(Clone, Copy)]
pub struct Opened {
    pub source: usize,
    /// The thread that it was opened on, whose new threads inherit it. Zero for the whole machine.
    pub root: u32,
}

/// The root that counts for each CPU and source.
type Roots = FxHashMap<(u16, usize), u32>;

pub struct Tracker {
    /// The clock's reading at the start of the trace.
    pub origin_ns: u64,
    pub opened: FxHashMap<u64, Opened>,
    pub tasks: Tasks,
    pub losses: Losses,
    /// A thread that starts during an attach can both inherit an event and get its own. Only one
    /// of them may count. By thread, and `None` until there is an attach.
    pub chosen_roots: Option<FxHashMap<u32, Roots>>,
    /// For each ring, the stack of the thread that is about to leave that CPU, and its generation.
    leaving: Vec<Option<((ThreadId, u64), StackId)>>,
    /// A wake-up can come before its thread has left the CPU, so each is held until the thread is back.
    wakings: FxHashMap<ThreadId, (u64, Waker)>,
    /// The last value of each gathered counter, by thread and id. That of a whole CPU has thread zero.
    readings: FxHashMap<u32, FxHashMap<u64, u64>>,
}

impl Tracker {
    pub fn new(tasks: Tasks, rings: usize) -> Self {
        Self {
            origin_ns: 0,
            opened: FxHashMap::default(),
            tasks,
            losses: Losses::new(rings),
            chosen_roots: None,
            leaving: vec![None; rings],
            wakings: FxHashMap::default(),
            readings: FxHashMap::default(),
        }
    }

    pub fn handle(&mut self, builder: &mut Builder, sources: &[Source], entry: Entry) {
        let origin = Origin { time_ns: entry.origin.time_ns.saturating_sub(self.origin_ns), ..entry.origin };
        let Origin { time_ns, pid, tid, .. } = origin;
        if let Record::Lost { count } = entry.record {
            self.wakings.clear();
            self.tasks.files.forget_descriptors(time_ns);
            return self.losses.lost(builder, entry.ring, time_ns, count);
        }
        self.losses.seen(entry.ring, time_ns);
        let Some(&opened) = self.opened.get(&origin.id) else { return };
        if self.is_second_copy(tid, entry.cpu, opened) {
            return;
        }
        let source = &sources[opened.source];
        // The scheduler's tracepoints also reach the events of the thread that they are about.
        let is_inherited = opened.root != 0 && !matches!(source.role, Role::Tracepoint { .. });
        let thread = self.tasks.target_thread(builder, origin, is_inherited);
        match (&entry.record, thread) {
            (Record::Sample { .. }, _) if opened.root == 0 && self.tasks.before_exec == Some(pid) => {}
            (&Record::Sample { in_kernel, body }, _) => {
                let Some(sample) = Sample::parse(body, &source.attributes.layout()) else { return };
                match (&source.role, thread) {
                    (Role::Wakings { woken }, _) => self.waking(builder, origin, thread, woken.number(sample.raw), sample.raw),
                    (Role::Readings, _) => {
                        let row = thread.map(|thread| Row::cpu(time_ns, thread, entry.cpu, StackId::EMPTY));
                        self.gather(builder, sources, if opened.root == 0 { 0 } else { tid }, row, &sample);
                    }
                    (_, Some(thread)) => {
                        let (paths, pieces) = paths_and_stack(entry.pieces);
                        let pieces = source.deep.then_some(pieces);
                        let stack = self.tasks.stack(builder, time_ns, thread, &sample, pieces, in_kernel);
                        self.store(builder, &source.role, entry.ring, Row::cpu(time_ns, thread, entry.cpu, stack), &sample, paths);
                    }
                    (_, None) => {}
                }
            }
            (Record::Throttled, _) => builder.trace.info.notice(
                "The kernel paused sampling at times because it took too long, and does not count what that skipped.",
                "Lower --rate, or raise the counters' intervals.",
            ),
            (_, None) => {}
            (Record::Mapped(mapped), _) => self.tasks.mapped(builder, time_ns, mapped),
            (&Record::Named { pid, tid, name, exec }, _) => {
                self.tasks.named(builder, Origin { pid, tid, ..origin }, &String::from_utf8_lossy(name), exec);
            }
            (&Record::Forked { pid, tid, .. }, Some(parent)) => self.tasks.forked(builder, Origin { pid, tid, ..origin }, parent),
            (Record::Exited { .. }, Some(thread)) => {
                self.wakings.remove(&thread);
                self.readings.remove(&tid);
                self.chosen_roots.as_mut().map(|roots| roots.remove(&tid));
                self.tasks.exited(builder, time_ns, pid, thread);
            }
            // The idle task does not wait.
            (Record::SwitchedOut { .. } | Record::SwitchedIn, _) if pid == 0 => {}
            (&Record::SwitchedOut { preempted }, Some(thread)) => {
                let key = (thread, builder.stack_generation());
                let stack = self.leaving[entry.ring].take().filter(|(leaving, _)| *leaving == key);
                builder.switched_out(time_ns, thread, preempted, stack.map_or(StackId::EMPTY, |(_, stack)| stack));
            }
            (Record::SwitchedIn, Some(thread)) => {
                if let Some((woken_ns, waker)) = self.wakings.remove(&thread) {
                    builder.woken(woken_ns, thread, waker);
                }
                builder.switched_in(time_ns, thread, None);
            }
            (Record::Lost { .. } | Record::Other, _) => {}
        }
    }

    #[inline]
    fn is_second_copy(&mut self, tid: u32, cpu: u16, opened: Opened) -> bool {
        let Some(roots) = self.chosen_roots.as_mut().filter(|_| opened.root != 0) else { return false };
        *roots.entry(tid).or_default().entry((cpu, opened.source)).or_insert(opened.root) != opened.root
    }

    /// Stores a target's sample as what its source makes of it.
    #[inline]
    fn store(
        &mut self,
        builder: &mut Builder,
        role: &Role,
        ring: usize,
        row: Row,
        sample: &Sample,
        paths: &[Piece],
    ) {
        let event = |kind| Event::new(row.time_ns, row.thread, row.cpu, kind, row.stack);
        match role {
            &Role::Samples { metric, weight } => add_sample(builder, Row { metric, ..row }, weight),
            Role::WaitStacks => {
                self.leaving[ring] = Some(((row.thread, builder.stack_generation()), row.stack))
            }
            &Role::SoftwareEvent(kind) => {
                let fields = builder.trace.event_types[kind].fields.len();
                builder.trace.events.push(event(kind), [Value::Hex(sample.address)].into_iter().take(fields));
            }
            Role::Tracepoint { kind, format, file_call } => {
                if let &Some(kind) = kind {
                    builder.trace.events.push(
                        event(kind),
                        format.values(sample.raw, paths, |tid| self.tasks.has_thread(tid)),
                    );
                }
                if let &Some(call) = file_call {
                    self.tasks.files.call(
                        &mut builder.trace,
                        row.time_ns,
                        row.thread,
                        call,
                        format.path(sample.raw, paths).as_deref(),
                        sample.raw,
                    );
                }
            }
            Role::Lifetimes | Role::Switches | Role::Wakings { .. } | Role::Readings | Role::Gathered(_) => {}
        }
    }

    fn waking(
        &mut self,
        builder: &Builder,
        origin: Origin,
        by: Option<ThreadId>,
        woken: Option<u64>,
        raw: &[u8],
    ) {
        let woken = woken.map(|tid| tid as u32).filter(|&tid| self.tasks.has_thread(tid));
        let Some(woken) = woken.and_then(|tid| builder.find_thread(tid)) else { return };
        let waker = match by {
            _ if Format::in_interrupt(raw) || origin.tid == 0 => Waker::Interrupt,
            Some(thread) => Waker::Thread(thread),
            None => Waker::Foreign { tid: origin.tid },
        };
        self.wakings.insert(woken, (origin.time_ns, waker));
    }

    /// Gives a target what each counter has grown by since it was last read.
    fn gather(
        &mut self,
        builder: &mut Builder,
        sources: &[Source],
        owner: u32,
        row: Option<Row>,
        sample: &Sample,
    ) {
        let readings = self.readings.entry(owner).or_default();
        for (id, value) in sample.counters() {
            if let Some(&Role::Gathered(metric)) =
                self.opened.get(&id).map(|opened| &sources[opened.source].role)
            {
                let growth = value.saturating_sub(readings.insert(id, value).unwrap_or(0));
                row.inspect(|&row| add_sample(builder, Row { metric, ..row }, growth));
            }
        }
    }
}

/// The time is kept to the microsecond: the rest is the timer's jitter, and a third of a sample's bytes.
#[inline]
fn add_sample(builder: &mut Builder, row: Row, weight: u64) {
    builder.trace.add_weighted(Row { time_ns: row.time_ns.next_multiple_of(1000), ..row }, weight);
}
