//! The thin layer over perf_event and `/proc`.

pub mod drain;
pub mod event;
pub mod procfs;
pub mod ring;
pub mod settings;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

/// The result of a system call that fails with -1.
pub fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Waits until a file is readable, a signal comes or the time is up, and gives the state of each file.
pub fn wait_for<'a>(files: impl Iterator<Item = BorrowedFd<'a>>, timeout: Duration) -> io::Result<Vec<i16>> {
    let mut watched: Vec<_> =
        files.map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 }).collect();
    let timeout_ms = timeout.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32;
    // SAFETY: the pointer and the count describe `watched`.
    match checked(unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, timeout_ms) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(watched.iter().map(|file| file.revents).collect()),
    }
}

/// The clock that stamps every record.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
