//! The named pipe of a Windows process.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::SECURITY_IDENTIFICATION;
use windows_sys::Win32::System::Pipes::{GetNamedPipeServerProcessId, PeekNamedPipe};

use super::{PATIENCE, Problem};

const PAUSE: Duration = Duration::from_millis(2);
/// Between two commands the runtime may have no instance of its pipe.
const BETWEEN_COMMANDS: Duration = Duration::from_millis(500);

pub type Connection = File;

#[derive(Debug)]
pub(super) struct Address {
    pid: u32,
    path: PathBuf,
}

impl Address {
    /// It does not try the pipe: a command right after a connection that hung up can go unanswered.
    pub fn find(pid: u32) -> Result<Self, Problem> {
        Ok(Self { pid, path: format!(r"\\.\pipe\dotnet-diagnostic-{pid}").into() })
    }

    pub fn connect(&self) -> Result<Connection, Problem> {
        let started = Instant::now();
        let mut options = File::options();
        // Whoever holds the pipe must not act with our rights.
        options.read(true).write(true).security_qos_flags(SECURITY_IDENTIFICATION);
        let pipe = loop {
            let (patience, problem) = match options.open(&self.path) {
                Ok(pipe) => break pipe,
                Err(cause) => match cause.kind() {
                    ErrorKind::NotFound => (BETWEEN_COMMANDS, Problem::Missing(self.path.clone())),
                    ErrorKind::PermissionDenied => return Err(Problem::OtherUser),
                    _ if cause.raw_os_error() == Some(ERROR_PIPE_BUSY as i32) => (PATIENCE, Problem::Silent),
                    _ => return Err(cause.into()),
                },
            };
            if started.elapsed() > patience {
                return Err(problem);
            }
            std::thread::sleep(PAUSE);
        };
        let mut server = 0;
        // SAFETY: the handle is open, and the pointer is to a local.
        if unsafe { GetNamedPipeServerProcessId(pipe.as_raw_handle(), &mut server) } == 0 {
            return Err(io::Error::last_os_error().into());
        }
        if server == self.pid { Ok(pipe) } else { Err(Problem::Impostor(self.path.clone())) }
    }
}

/// Runs `read` once there is something to read, or fails if nothing comes for so long.
pub(super) fn within<T>(
    connection: &mut Connection,
    patience: Duration,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    let (started, pipe, mut waiting) = (Instant::now(), connection.as_raw_handle(), 0);
    // SAFETY: the handle is open, and the only pointer is to a local.
    while unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut waiting, null_mut()) } != 0
        && waiting == 0
    {
        if started.elapsed() > patience {
            return Err(ErrorKind::TimedOut.into());
        }
        std::thread::sleep(PAUSE);
    }
    read(connection)
}
