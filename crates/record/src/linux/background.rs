//! A fork that leaves the terminal.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};

/// Which of the two processes this is, with its end of a pipe between them.
pub enum Side {
    Foreground(PipeReader),
    Background(PipeWriter),
}

pub fn split() -> io::Result<Side> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: `detach` requires that there is no other thread, so the child has all of the process.
    if super::check(unsafe { libc::fork() })? != 0 {
        return Ok(Side::Foreground(reader));
    }
    // SAFETY: takes no arguments.
    unsafe { libc::setsid() };
    if io::stdin().is_terminal() {
        // A launched program would take keys from the shell.
        silence(&[libc::STDIN_FILENO]);
    }
    Ok(Side::Background(writer))
}

/// Whoever reads the command's output waits until every process has closed it.
pub fn give_up_streams() {
    silence(&[libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO]);
}

fn silence(streams: &[RawFd]) {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        for &stream in streams {
            // SAFETY: the standard streams stay open, on another file.
            unsafe { libc::dup2(null.as_raw_fd(), stream) };
        }
    }
}
