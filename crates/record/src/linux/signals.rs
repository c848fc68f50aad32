//! Requests to stop: SIGINT, SIGTERM and SIGHUP.

use std::sync::atomic::{AtomicI32, Ordering};

use libc::c_int;

use super::wait;

/// The last signal caught, negated if a terminal sent it.
static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// A request to stop.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub(super) number: c_int,
    from_terminal: bool,
}

impl Signal {
    /// Ctrl+C goes to every process of the job, so a launched program has had it too.
    pub fn is_from_keyboard(self) -> bool {
        self.from_terminal
    }
}

/// While this lives, a request to stop rings [`wait::alarm`] and does not end the process.
pub struct Signals {
    previous: Vec<(c_int, libc::sigaction)>,
}

impl Signals {
    pub fn catch() -> Self {
        wait::alarm();
        let mut signals = Self { previous: Vec::new() };
        let handler = note as *const () as libc::sighandler_t;
        // A script's background job starts with SIGINT ignored, yet `kill -INT` is how scripts stop one.
        for number in [libc::SIGINT, libc::SIGTERM, libc::SIGCHLD] {
            signals.set(number, handler);
        }
        // `nohup` is a request to record on.
        if !is_ignored(libc::SIGHUP) {
            signals.set(libc::SIGHUP, handler);
        }
        // A file past its size limit is then an error like a full disk.
        signals.set(libc::SIGXFSZ, libc::SIG_IGN);
        signals
    }

    /// The request that came since the last call, if any.
    pub fn take(&self) -> Option<Signal> {
        let caught = CAUGHT.swap(0, Ordering::SeqCst);
        (caught != 0).then_some(Signal { number: caught.abs(), from_terminal: caught < 0 })
    }

    fn set(&mut self, number: c_int, handler: libc::sighandler_t) {
        // SAFETY: all zeros is a valid `sigaction` and an empty mask, the pointers are to locals, and
        // `note` does only what a signal handler may.
        unsafe {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = handler;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_NOCLDSTOP;
            libc::sigaction(number, &action, &mut previous);
            self.previous.push((number, previous));

            let mut mask = std::mem::zeroed();
            libc::sigaddset(&mut mask, number);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &mask, std::ptr::null_mut());
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for (number, previous) in &self.previous {
            // SAFETY: `previous` is what the kernel gave for this signal.
            unsafe { libc::sigaction(*number, previous, std::ptr::null_mut()) };
        }
    }
}

/// Lets a request to stop end the process as usual, but only after `clean_up`.
pub(crate) fn before_ending(clean_up: fn()) {
    // SAFETY: all zeros is an empty set, and each pointer is to a local.
    unsafe {
        let mut requests = std::mem::zeroed();
        for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(|&it| !is_ignored(it)) {
            libc::sigaddset(&mut requests, number);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &requests, std::ptr::null_mut());
        std::thread::spawn(move || {
            let mut number = 0;
            libc::sigwait(&requests, &mut number);
            clean_up();
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &requests, std::ptr::null_mut());
            libc::raise(number);
            // The first process of a container is immune to that.
            libc::_exit(128 + number)
        });
    }
}

pub(super) fn is_ignored(number: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

extern "C" fn note(number: c_int, details: &libc::siginfo_t, _context: *mut libc::c_void) {
    if number != libc::SIGCHLD {
        let from_terminal = number == libc::SIGINT && details.si_code == libc::SI_KERNEL;
        CAUGHT.store(if from_terminal { -number } else { number }, Ordering::SeqCst);
    }
    // This write cannot fail, so it leaves `errno` alone.
    wait::ring_alarm();
}
