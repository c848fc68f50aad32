//! Feeds context switches and wake-ups to the builder, which makes waits of them.

use tracesift_trace::{Builder, StackId, ThreadId, Waker};

use super::{Context, Moment, Task, take_due};

#[derive(Clone, Copy, Debug)]
enum Change {
    Left {
        runnable: bool,
    },
    Entered,
    WokenByInterrupt,
    /// `logged` if the record named the waker, which otherwise is whoever was last seen to run.
    Woken {
        by: Option<Task>,
        logged: bool,
    },
    Ended,
    EventsLost,
}

#[derive(Debug, Default)]
struct Processor {
    running: Option<Task>,
    last_departure_ns: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Waits {
    changes: Vec<(Moment, Change)>,
    processors: Vec<Processor>,
    /// Batches of switches come late.
    unsorted: bool,
}

impl Waits {
    /// Whether the trace has context switches.
    pub fn any(&self) -> bool {
        !self.processors.is_empty()
    }

    #[inline]
    pub fn running(&self, cpu: u16) -> Option<Task> {
        self.processors.get(usize::from(cpu))?.running
    }

    #[inline]
    fn note(&mut self, at: Moment, change: Change) {
        if at.task != Task::IDLE {
            self.changes.push((at, change));
        }
    }

    #[inline]
    pub fn switch(&mut self, leaving: Moment, runnable: bool, new: Task) {
        self.note(leaving, Change::Left { runnable });
        self.note(Moment { task: new, ..leaving }, Change::Entered);
        crate::slot(&mut self.processors, leaving.cpu.into()).running = Some(new);
    }

    /// A batched switch, which names only the thread that leaves.
    pub fn departure(&mut self, at: Moment, runnable: bool) {
        self.unsorted = true;
        if let Some(time_ns) =
            crate::slot(&mut self.processors, at.cpu.into()).last_departure_ns.replace(at.time_ns)
        {
            self.note(Moment { time_ns, ..at }, Change::Entered);
        }
        self.note(at, Change::Left { runnable });
    }

    pub fn ready(&mut self, at: Moment, logger: Option<Task>, by_interrupt: bool) {
        let by = logger.or(self.running(at.cpu));
        let interrupt = by_interrupt || logger == Some(Task::IDLE);
        self.note(
            at,
            if interrupt { Change::WokenByInterrupt } else { Change::Woken { by, logged: logger.is_some() } },
        );
    }

    pub fn ended(&mut self, at: Moment) {
        self.note(at, Change::Ended);
    }

    pub fn lost(&mut self, at: Moment) {
        self.changes.push((at, Change::EventsLost));
    }

    /// The changes that are due, with their threads and stacks.
    pub fn resolve(&mut self, context: &mut Context, builder: &mut Builder) -> Steps {
        if self.unsorted {
            // A thread that moves leaves one processor before it enters the next.
            self.changes.sort_by_key(|(at, change)| (at.time_ns, matches!(change, Change::Entered)));
        }
        let due_ns = context.due_ns;
        let step = |(at, change): (Moment, Change)| {
            let tasks = &context.tasks;
            let step = match (change, tasks.known_row(at.task)) {
                (Change::EventsLost, _) => Step::EventsLost,
                (_, None) => return None,
                (Change::Left { runnable }, Some(thread)) => Step::Left(thread, runnable),
                (Change::Entered, Some(thread)) => Step::Entered(thread, context.stack(at, builder)),
                (Change::WokenByInterrupt, Some(thread)) => Step::Woken(thread, Waker::Interrupt),
                (Change::Woken { by, logged }, Some(thread)) => {
                    let by = by.filter(|&by| by != Task::IDLE);
                    let foreign = by.filter(|_| logged).map(|by| Waker::Foreign { tid: tasks.tid(by) });
                    let waker = by.and_then(|by| tasks.known_row(by)).map(Waker::Thread).or(foreign);
                    Step::Woken(thread, waker.unwrap_or(Waker::Unknown))
                }
                (Change::Ended, Some(thread)) => Step::Ended(thread),
            };
            Some((at.time_ns, step))
        };
        Steps(take_due(&mut self.changes, due_ns, |(at, _)| at.time_ns).filter_map(step).collect())
    }
}

/// A [`Change`] in the builder's terms. It has the same size, so it takes the same memory.
#[derive(Clone, Copy)]
enum Step {
    Left(ThreadId, bool),
    Entered(ThreadId, StackId),
    Woken(ThreadId, Waker),
    Ended(ThreadId),
    EventsLost,
}

pub(super) struct Steps(Vec<(u64, Step)>);

impl Steps {
    /// Whether making their waits takes longer than starting a thread.
    pub fn are_many(&self) -> bool {
        self.0.len() > 1 << 13
    }

    /// Needs only the builder's threads and waits.
    pub fn make_waits(&self, builder: &mut Builder) {
        builder.trace.waits.reserve(self.0.len() / 2);
        for &(time_ns, step) in &self.0 {
            match step {
                Step::Left(thread, runnable) => {
                    builder.switched_out(time_ns, thread, runnable, StackId::EMPTY)
                }
                Step::Entered(thread, stack) => builder.switched_in(time_ns, thread, Some(stack)),
                Step::Woken(thread, waker) => builder.woken(time_ns, thread, waker),
                Step::Ended(thread) => builder.thread_ended(time_ns, thread),
                Step::EventsLost => builder.abandon_waits(),
            }
        }
    }
}
