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
    /// How long the owner and one idle worker stay awake, which pays if waking takes as long as a job.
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
    /// A worker is awake for the next job, so the others can sleep.
    is_watched: bool,
    closed: bool,
}

struct Shared<J> {
    state: Mutex<State<J>>,
    changed: Condvar,
    changes: AtomicU64,
}

type Locked<'a, J> = MutexGuard<'a, State<J>>;

impl<J: Job> Shared<J> {
    fn lock(&self) -> Locked<'_, J> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run<'a>(
        &'a self,
        state: Locked<'a, J>,
        (ticket, mut job): (Ticket, J),
        scratch: &mut J::Scratch,
    ) -> Locked<'a, J> {
        drop(state);
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run(scratch))).map(|()| job);
        let mut state = self.lock();
        state.done.insert(ticket, outcome);
        self.wake(&state);
        state
    }

    fn work(&self) {
        let (mut scratch, mut state) = (J::Scratch::default(), self.lock());
        while !state.closed {
            state = if let Some(job) = state.queued.pop_front() {
                self.run(state, job, &mut scratch)
            } else if std::mem::replace(&mut state.is_watched, true) {
                self.sleep(state)
            } else {
                self.watch(state, |state| state.is_watched = false)
            };
        }
    }

    /// Waits until something changes, and stays awake at first.
    fn watch<'a>(&'a self, state: Locked<'a, J>, watched: impl FnOnce(&mut State<J>)) -> Locked<'a, J> {
        let seen = self.changes.load(Ordering::Relaxed);
        let is_same = || self.changes.load(Ordering::Relaxed) == seen;
        drop(state);
        let since = Instant::now();
        while is_same() && since.elapsed() < J::WATCH {
            std::hint::spin_loop();
        }
        let mut state = self.lock();
        watched(&mut state);
        if is_same() { self.sleep(state) } else { state }
    }

    fn sleep<'a>(&'a self, mut state: Locked<'a, J>) -> Locked<'a, J> {
        state.sleepers += 1;
        state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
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
            tracesift_parallel::spawn(move || shared.work()).ok()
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
            state = match state.queued.remove(position.unwrap_or(0)) {
                Some(job) => self.shared.run(state, job, &mut self.scratch),
                None => self.shared.watch(state, |_| {}),
            };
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
