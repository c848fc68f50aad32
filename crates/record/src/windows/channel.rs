//! A named pipe that only the user can open. Its name is kept in the session's private folder.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::{ERROR_PIPE_BUSY, ERROR_PIPE_CONNECTED};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX, SECURITY_IDENTIFICATION,
};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES, WaitNamedPipeW,
};

use super::user::Private;
use super::{check, own, wide};

const NAME_FILE: &str = "control";
const BUFFER_BYTES: u32 = 64 << 10;
const BUSY_TIMEOUT_MS: u32 = 10_000;

pub type Connection = File;

pub struct Listener {
    name: String,
    /// The instance of the pipe that the next caller gets.
    waiting: File,
}

impl Listener {
    pub fn bind(folder: &Path) -> io::Result<Self> {
        let name = format!(r"\\.\pipe\tracesift-{:016x}", RandomState::new().hash_one(folder));
        let waiting = instance(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        fs::write(folder.join(NAME_FILE), &name)?;
        Ok(Self { name, waiting })
    }

    pub fn accept(&mut self) -> io::Result<Connection> {
        // SAFETY: the handle is open, and not overlapped.
        let connected =
            check(unsafe { ConnectNamedPipe(self.waiting.as_raw_handle(), std::ptr::null_mut()) });
        let connection = std::mem::replace(&mut self.waiting, instance(&self.name, 0)?);
        match connected {
            Err(error) if error.raw_os_error() != Some(ERROR_PIPE_CONNECTED as i32) => Err(error),
            _ => Ok(connection),
        }
    }
}

fn instance(name: &str, flags: u32) -> io::Result<File> {
    let (name, private) = (wide(name), Private::new()?);
    // SAFETY: the name ends with a zero, the attributes outlive the call, and the handle is new.
    let pipe = unsafe {
        own(CreateNamedPipeW(
            name.as_ptr(),
            PIPE_ACCESS_DUPLEX | flags,
            PIPE_REJECT_REMOTE_CLIENTS,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER_BYTES,
            BUFFER_BYTES,
            0,
            &private.0,
        ))
    };
    pipe.map(File::from)
}

pub fn connect(folder: &Path) -> io::Result<Connection> {
    let name = fs::read_to_string(folder.join(NAME_FILE))?;
    loop {
        match File::options().read(true).write(true).security_qos_flags(SECURITY_IDENTIFICATION).open(&name) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32) => {
                // SAFETY: the name ends with a zero.
                check(unsafe { WaitNamedPipeW(wide(&name).as_ptr(), BUSY_TIMEOUT_MS) })?;
            }
            opened => return opened,
        }
    }
}
