//! What the queues of rows share.

use tracesift_trace::{Builder, StackId};

use super::tasks::{Task, Tasks};
use super::{frames, regions, walks};

/// What every kind of row is resolved against.
#[derive(Default)]
pub(super) struct Context {
    pub tasks: Tasks,
    pub walks: walks::Walks,
    pub frames: frames::Frames,
    /// Rows before this time are due.
    pub due_ns: u64,
}

impl Context {
    /// The stack that was logged for a thread's event.
    pub fn stack(&mut self, at: Moment, builder: &mut Builder) -> StackId {
        let halves = self.walks.of(at);
        self.stack_of(halves, at, None, builder).0
    }

    /// A sample also gives its instruction pointer.
    pub fn stack_of(
        &mut self,
        halves: walks::Halves,
        at: Moment,
        address: Option<u64>,
        builder: &mut Builder,
    ) -> (StackId, regions::Window) {
        if halves == walks::Halves::default() && address.is_none() {
            return (StackId::EMPTY, regions::Window::ALWAYS);
        }
        let process = self.tasks.row(at.task, builder).1;
        let stack = frames::Unresolved { process, halves, address };
        self.frames.resolve(stack, at.time_ns, &self.walks, builder)
    }
}

/// When and where a thread did something.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub time_ns: u64,
    pub task: Task,
    pub cpu: u16,
}

/// How many of the leading rows of a queue are due.
fn count_due<T>(rows: &[T], due_ns: u64, time_ns: impl Fn(&T) -> u64) -> usize {
    if due_ns == u64::MAX { rows.len() } else { rows.iter().take_while(|row| time_ns(row) < due_ns).count() }
}

/// The due rows in the queue's own memory, in which what they become can be collected.
pub(super) fn take_due<T>(rows: &mut Vec<T>, due_ns: u64, time_ns: impl Fn(&T) -> u64) -> Vec<T> {
    let later = rows.split_off(count_due(rows, due_ns, time_ns));
    std::mem::replace(rows, later)
}

pub(super) fn drain_due<T>(
    rows: &mut Vec<T>,
    due_ns: u64,
    time_ns: impl Fn(&T) -> u64,
) -> std::vec::Drain<'_, T> {
    rows.drain(..count_due(rows, due_ns, time_ns))
}
