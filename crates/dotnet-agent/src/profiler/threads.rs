//! The managed threads. One thread can name another, even before that starts.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::clr::{ThreadId, lock};

#[derive(Default)]
pub struct Threads {
    /// The runtime reuses its ids, so events carry these numbers.
    numbers: Mutex<HashMap<ThreadId, u32>>,
    next: AtomicU32,
    by_os_thread: Mutex<HashMap<u32, ThreadId>>,
}

impl Threads {
    pub fn number(&self, thread: Option<ThreadId>) -> u32 {
        let fresh = || self.next.fetch_add(1, Ordering::Relaxed);
        thread.map_or_else(fresh, |thread| *lock(&self.numbers).entry(thread).or_insert_with(fresh))
    }

    pub fn is_numbered(&self, thread: ThreadId) -> bool {
        lock(&self.numbers).contains_key(&thread)
    }

    pub fn assigned(&self, thread: ThreadId, os_thread: u32) {
        lock(&self.by_os_thread).insert(os_thread, thread);
    }

    pub fn destroyed(&self, thread: ThreadId) {
        lock(&self.numbers).remove(&thread);
        lock(&self.by_os_thread).retain(|_, other| *other != thread);
    }

    /// Runs `work` with the runtime's id for a thread, which stays valid meanwhile.
    pub fn with<T>(&self, os_thread: u32, work: impl FnOnce(Option<ThreadId>) -> T) -> T {
        work(lock(&self.by_os_thread).get(&os_thread).copied())
    }
}
