//! A fork that leaves the terminal.

use std::fs::{self, File};
use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::OnceLock;

static INHERITED: OnceLock<Vec<RawFd>> = OnceLock::new();

/// Which of the two processes this is, with its end of a pipe between them.
pub enum Side {
    Foreground(PipeReader),
    Background(PipeWriter),
}

pub fn split() -> io::Result<Side> {
    INHERITED.get_or_init(inherited_descriptors);
    let (reader, writer) = io::pipe()?;
    // SAFETY: `detach` requires that there is no other thread, so the child has all of the process.
    if super::checked(unsafe { libc::fork() })? != 0 {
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

/// The caller's, which are those that outlast an exec.
fn inherited_descriptors() -> Vec<RawFd> {
    let open = fs::read_dir("/proc/self/fd").into_iter().flatten();
    let open = open.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    // SAFETY: only reads a descriptor's flags.
    open.filter(|&descriptor| unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == 0).collect()
}

/// Whoever reads the command's output, or wants a lock that it was given, waits until every process has
/// closed it.
pub fn give_up_streams() {
    silence(INHERITED.get().map_or(&[], Vec::as_slice));
}

fn silence(streams: &[RawFd]) {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        for &stream in streams {
            // SAFETY: the descriptor stays open, on another file.
            unsafe { libc::dup2(null.as_raw_fd(), stream) };
        }
    }
}
