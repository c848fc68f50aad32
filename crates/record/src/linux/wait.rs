//! Sleeping until something happens.

use std::os::fd::BorrowedFd;
use std::sync::LazyLock;
use std::time::Duration;

/// Something that can end a wait.
pub type Waitable<'a> = BorrowedFd<'a>;

static ALARM: LazyLock<libc::c_int> = LazyLock::new(|| {
    // SAFETY: takes no pointers.
    let alarm = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
    super::checked(alarm).expect("one more file descriptor can be opened")
});

/// Rung by a caught signal, the end of a launched program and a request to a session.
pub fn alarm() -> Waitable<'static> {
    // SAFETY: the descriptor is never closed.
    unsafe { BorrowedFd::borrow_raw(*ALARM) }
}

/// Safe in a signal handler once [`alarm`] has been called.
pub fn ring_alarm() {
    // SAFETY: takes no pointers.
    unsafe { libc::eventfd_write(*ALARM, 1) };
}

/// Silences the alarm. Look for what rang it afterwards, so that nothing is missed.
pub fn reset_alarm() {
    // SAFETY: the pointer is to a live integer.
    unsafe { libc::eventfd_read(*ALARM, &mut 0) };
}

/// Waits until one of `sources` is ready, and says whether one is. It may return early.
pub fn any(sources: &[Waitable<'_>], timeout: Duration) -> bool {
    tracesift_perf::wait_for(sources.iter().copied(), timeout)
        .is_ok_and(|states| states.iter().any(|&state| state != 0))
}
