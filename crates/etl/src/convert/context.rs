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

/// The leading rows that are due. They keep the queue's memory, in which what they become can be collected.
pub(super) fn take_due<T>(
    rows: &mut Vec<T>,
    due_ns: u64,
    time_ns: impl Fn(&T) -> u64,
) -> std::vec::IntoIter<T> {
    let is_due = |row: &&T| time_ns(row) < due_ns;
    let later =
        rows.split_off(if due_ns == u64::MAX { rows.len() } else { rows.iter().take_while(is_due).count() });
    std::mem::replace(rows, later).into_iter()
}
