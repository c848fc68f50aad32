//! Joins a thread's switch out, wake-up and switch in into one wait.

use rustc_hash::FxHashMap;

use crate::{StackId, ThreadId, Wait, Waker};

#[derive(Clone, Debug)]
struct OpenWait {
    start_ns: u64,
    runnable_since_ns: Option<u64>,
    stack: StackId,
    waker: Waker,
}

/// A thread keeps its entry while it runs, which is cheaper than a new one for each wait.
#[derive(Clone, Debug, Default)]
pub(super) struct OpenWaits(FxHashMap<ThreadId, Option<OpenWait>>);

impl OpenWaits {
    pub(super) fn begin(&mut self, time_ns: u64, thread: ThreadId, runnable: bool, stack: StackId) {
        let runnable_since_ns = runnable.then_some(time_ns);
        *self.0.entry(thread).or_default() =
            Some(OpenWait { start_ns: time_ns, runnable_since_ns, stack, waker: Waker::Unknown });
    }

    pub(super) fn wake(&mut self, time_ns: u64, thread: ThreadId, waker: Waker) {
        if let Some(Some(wait @ OpenWait { runnable_since_ns: None, .. })) = self.0.get_mut(&thread) {
            wait.runnable_since_ns = Some(time_ns);
            wait.waker = waker;
        }
    }

    pub(super) fn end(&mut self, time_ns: u64, thread: ThreadId, stack: Option<StackId>) -> Option<Wait> {
        let open = self.0.get_mut(&thread)?.take()?;
        let end_ns = time_ns.max(open.start_ns);
        let woken_ns = open.runnable_since_ns.unwrap_or(end_ns).clamp(open.start_ns, end_ns);
        Some(Wait {
            start_ns: open.start_ns,
            blocked_ns: woken_ns - open.start_ns,
            runnable_ns: end_ns - woken_ns,
            thread,
            stack: stack.unwrap_or(open.stack),
            waker: open.waker,
        })
    }

    pub(super) fn forget(&mut self, thread: ThreadId) {
        self.0.remove(&thread);
    }

    pub(super) fn stacks_mut(&mut self) -> impl Iterator<Item = &mut StackId> {
        self.0.values_mut().flatten().map(|wait| &mut wait.stack)
    }

    pub(super) fn end_all(&mut self, time_ns: u64) -> impl Iterator<Item = Wait> {
        let mut threads: Vec<ThreadId> = self.0.keys().copied().collect();
        threads.sort_unstable();
        threads.into_iter().filter_map(move |thread| self.end(time_ns, thread, None))
    }
}
