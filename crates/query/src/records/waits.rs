//! Finds single waits. A wait is named by its index in the trace.

use tracesift_trace::ThreadId;

use crate::Engine;

impl Engine {
    /// The thread's last wait that began before a time.
    pub fn wait_before(&self, thread: ThreadId, time_ns: u64) -> Option<usize> {
        let waits = &self.trace().waits;
        (0..waits.partition_point(|wait| wait.start_ns < time_ns))
            .rfind(|&index| waits[index].thread == thread)
    }

    /// The thread's wait at a time; failing that, the one nearest to it.
    pub fn wait_near(&self, thread: ThreadId, time_ns: u64) -> Option<usize> {
        let waits = &self.trace().waits;
        let split = waits.partition_point(|wait| wait.start_ns < time_ns);
        let before = self.wait_before(thread, time_ns);
        let after = (split..waits.len()).find(|&index| waits[index].thread == thread);
        let distance =
            |&index: &usize| time_ns.abs_diff(time_ns.clamp(waits[index].start_ns, waits[index].end_ns()));
        before.into_iter().chain(after).min_by_key(distance)
    }

    /// The same thread's next wait, or its last one before.
    pub fn wait_beside(&self, index: usize, later: bool) -> Option<usize> {
        let waits = &self.trace().waits;
        let thread = waits.get(index)?.thread;
        let is_own = |&other: &usize| waits[other].thread == thread;
        if later { (index + 1..waits.len()).find(is_own) } else { (0..index).rfind(is_own) }
    }
}
