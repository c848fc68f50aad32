//! Runs jobs on the other cores. The owner works too while it waits, so one core is enough.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

/// One thread cannot consume faster than this many produce.
const MAX_WORKERS: usize = 15;

pub(super) trait Job: Send + 'static {
    /// How long one idle thread stays awake for the next job, which pays if waking takes as long as a job.
    const WATCH: Duration = Duration::ZERO;

    /// What each thread keeps from one job to the next, so that it stays in its core's cache.
    type Scratch: Default + Send;

    fn run(&mut self, scratch: &mut Self::Scratch);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ticket(u64);

struct State<J> {
    queued: VecDeque<(Ticket, J)>,
    done: FxHashMap<Ticket, std::thread::Result<J>>,
    sleepers: usize,
    is_watched: bool,
    closed: bool,
}

struct Shared<J> {
    state: Mutex<State<J>>,
    changed: Condvar,
    changes: AtomicU64,
}

impl<J: Job> Shared<J> {
    fn lock(&self) -> MutexGuard<'_, State<J>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the job at this place in the queue, or waits until something changes if there is none.
    fn step<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<J>>,
        position: usize,
        scratch: &mut J::Scratch,
    ) -> MutexGuard<'a, State<J>> {
        let Some((ticket, mut job)) = state.queued.remove(position) else { return self.idle(state) };
        drop(state);
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run(scratch))).map(|()| job);
        state = self.lock();
        state.done.insert(ticket, outcome);
        self.wake(&state);
        state
    }

    fn idle<'a>(&'a self, mut state: MutexGuard<'a, State<J>>) -> MutexGuard<'a, State<J>> {
        let seen = self.changes.load(Ordering::Relaxed);
        let is_same = || self.changes.load(Ordering::Relaxed) == seen;
        if !std::mem::replace(&mut state.is_watched, true) {
            drop(state);
            let since = Instant::now();
            while is_same() && since.elapsed() < J::WATCH {
                std::hint::spin_loop();
            }
            state = self.lock();
            state.is_watched = false;
        }
        if is_same() {
            state.sleepers += 1;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
        }
        state
    }

    fn wake(&self, state: &State<J>) {
        self.changes.fetch_add(1, Ordering::Relaxed);
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }
}

pub(super) struct Pool<J: Job> {
    shared: Arc<Shared<J>>,
    workers: Vec<JoinHandle<()>>,
    issued: u64,
    scratch: J::Scratch,
}

impl<J: Job> Pool<J> {
    /// With `parallel` false, each job runs when it is waited for.
    pub fn new(parallel: bool) -> Self {
        let (queued, done, changed, changes) = Default::default();
        let state = Mutex::new(State { queued, done, sleepers: 0, is_watched: false, closed: false });
        let shared = Arc::new(Shared { state, changed, changes });
        let cores = if parallel { tracesift_parallel::cores() } else { 1 };
        let spawn = |_| {
            let shared = Arc::clone(&shared);
            let work = move || {
                let (mut scratch, mut state) = (J::Scratch::default(), shared.lock());
                while !state.closed {
                    state = shared.step(state, 0, &mut scratch);
                }
            };
            tracesift_parallel::spawn(work).ok()
        };
        let workers = (0..(cores - 1).min(MAX_WORKERS)).filter_map(spawn).collect();
        Self { shared, workers, issued: 0, scratch: J::Scratch::default() }
    }

    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    pub fn submit(&mut self, job: J) -> Ticket {
        self.issued += 1;
        let mut state = self.shared.lock();
        state.queued.push_back((Ticket(self.issued), job));
        self.shared.wake(&state);
        Ticket(self.issued)
    }

    pub fn wait(&mut self, ticket: Ticket) -> J {
        let mut state = self.shared.lock();
        loop {
            if let Some(outcome) = state.done.remove(&ticket) {
                return outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
            let position = state.queued.iter().position(|(queued, _)| *queued == ticket);
            state = self.shared.step(state, position.unwrap_or(0), &mut self.scratch);
        }
    }
}

impl<J: Job> Drop for Pool<J> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.closed = true;
        self.shared.wake(&state);
        drop(state);
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}
