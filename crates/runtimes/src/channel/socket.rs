//! The socket in a Linux process's temporary folder.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Problem;
use crate::target::{Pinned, Target, variable};

const SWITCHES: [&str; 4] = [
    "DOTNET_EnableDiagnostics",
    "DOTNET_EnableDiagnostics_IPC",
    "COMPlus_EnableDiagnostics",
    "COMPlus_EnableDiagnostics_IPC",
];

pub type Connection = UnixStream;

#[derive(Debug)]
pub(super) struct Address {
    pid: u32,
    socket: Pinned,
    /// As the process sees it.
    path: PathBuf,
}

impl Address {
    pub fn find(pid: u32) -> Result<Self, Problem> {
        let target = Target::find(pid).ok_or(Problem::Ended)?;
        let start_tick = target.start_tick.ok_or(Problem::Ended)?;
        let environment = target.read("environ").map_err(|cause| match cause.kind() {
            ErrorKind::PermissionDenied => Problem::OtherUser,
            _ => Problem::Ended,
        })?;
        let folder = variable(&environment, "TMPDIR").filter(|folder| !folder.is_empty());
        let folder = folder.map_or(Path::new("/tmp"), Path::new);
        let prefix = format!("dotnet-diagnostic-{}-", target.own_pid);
        let expected = folder.join(format!("{prefix}{start_tick}-socket"));

        // The name holds the start time as the process reads it, which in a container may not be ours.
        let entries = std::iter::once_with(|| fs::read_dir(target.locate(folder))).flatten().flatten();
        let others = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let others = others.filter(|name| name.starts_with(&prefix)).map(|name| folder.join(name));
        let mut problem = None;
        for path in [expected.clone()].into_iter().chain(others) {
            let Ok(socket) = Pinned::new(&target.locate(&path)) else { continue };
            if !socket.metadata.file_type().is_socket() || ![target.uid, 0].contains(&socket.metadata.uid()) {
                problem = Some(Problem::Impostor(path));
                continue;
            }
            let address = Self { pid, socket, path };
            match address.connect() {
                Ok(_) => return Ok(address),
                Err(found) => problem = Some(found),
            }
        }
        let is_off = |name: &&str| variable(&environment, name).is_some_and(|value| value == "0");
        Err(match (SWITCHES.into_iter().find(is_off), problem) {
            _ if !has_runtime(&target) => Problem::NotDotnet,
            (Some(switch), _) => Problem::TurnedOff(switch),
            (None, problem) => problem.unwrap_or(Problem::Missing(expected)),
        })
    }

    pub fn connect(&self) -> Result<Connection, Problem> {
        let connection = UnixStream::connect(self.socket.path()).map_err(|cause| match cause.kind() {
            ErrorKind::ConnectionRefused => Problem::Stale(self.path.clone()),
            ErrorKind::PermissionDenied => Problem::OtherUser,
            _ => cause.into(),
        })?;
        if peer_pid(&connection)? != self.pid {
            return Err(Problem::Impostor(self.path.clone()));
        }
        Ok(connection)
    }
}

/// A single-file program holds its runtime, so only the names of the runtime's threads tell.
fn has_runtime(target: &Target) -> bool {
    let maps = target.read("maps").unwrap_or_default();
    let mut threads = fs::read_dir(format!("/proc/{}/task", target.pid)).into_iter().flatten().flatten();
    String::from_utf8_lossy(&maps).contains("/libcoreclr.so")
        || threads.any(|task| fs::read(task.path().join("comm")).is_ok_and(|name| name.starts_with(b".NET ")))
}

fn peer_pid(connection: &Connection) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let socket = connection.as_raw_fd();
    // SAFETY: the pointer and the size describe `peer`.
    match unsafe {
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    } {
        0 => Ok(peer.pid as u32),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Runs `read`, which fails if nothing comes for so long.
pub(super) fn within<T>(
    connection: &mut Connection,
    patience: Duration,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    connection.set_read_timeout(Some(patience))?;
    let result = read(connection)?;
    connection.set_read_timeout(None).map(|()| result)
}
