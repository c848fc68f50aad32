//! Starts a thread on another core than its parent's.
//!
//! Linux can queue a new thread behind its parent while a core is idle, and takes milliseconds to move it.
//! So the parent lets the thread run for a moment, and the thread moves itself.

use std::io;
use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

/// As [`std::thread::spawn`], for work that should run while the caller's goes on.
pub fn spawn<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> io::Result<JoinHandle<R>> {
    Builder::new().spawn(elsewhere(work)).inspect(|_| let_it_move())
}

/// As [`spawn`], in a scope.
pub fn spawn_scoped<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> R + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, R>> {
    Builder::new().spawn_scoped(scope, elsewhere(work)).inspect(|_| let_it_move())
}

fn let_it_move() {
    if cfg!(target_os = "linux") {
        std::thread::yield_now();
    }
}

#[cfg(not(target_os = "linux"))]
use std::convert::identity as elsewhere;

#[cfg(target_os = "linux")]
fn elsewhere<R>(work: impl FnOnce() -> R) -> impl FnOnce() -> R {
    let parents_core = linux::current_core();
    move || {
        if let Some(core) = linux::current_core().filter(|&core| Some(core) == parents_core) {
            linux::leave(core);
        }
        work()
    }
}

#[cfg(target_os = "linux")]
mod linux {
    const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

    /// `None` also for a core that a set has no room for.
    pub fn current_core() -> Option<usize> {
        // SAFETY: the call has no conditions.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|&core| core < 8 * SET_BYTES)
    }

    /// Moves this thread if it may run elsewhere. Afterwards it may run wherever it could before.
    pub fn leave(core: usize) {
        // SAFETY: all zeros are a valid set, the calls get the set's own size, and `core` lies within it.
        unsafe {
            let mut allowed: libc::cpu_set_t = std::mem::zeroed();
            if libc::sched_getaffinity(0, SET_BYTES, &mut allowed) == 0 {
                let mut others = allowed;
                libc::CPU_CLR(core, &mut others);
                if libc::sched_setaffinity(0, SET_BYTES, &others) == 0 {
                    libc::sched_setaffinity(0, SET_BYTES, &allowed);
                }
            }
        }
    }

    #[test]
    fn a_thread_keeps_the_cores_that_it_may_use() {
        let allowed = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().to_owned()
        };
        let before = allowed();
        leave(current_core().unwrap());
        assert_eq!(allowed(), before);
        assert_eq!(super::spawn(allowed).unwrap().join().unwrap(), before);
    }
}
