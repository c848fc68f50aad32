//! Processes as /proc shows them.

use std::fs;
use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::time::Duration;

use tracesift_procfs::NAME_BYTES;

use super::wait::{self, Waitable};
use crate::process::Process;

/// The running processes whose pids are wanted.
pub fn list(mut wanted: impl FnMut(u32) -> bool) -> io::Result<Vec<Process>> {
    Ok(tracesift_procfs::try_processes()?
        .into_iter()
        .filter(|&pid| wanted(pid))
        .filter_map(read_stat)
        .collect())
}

/// The running process with this pid.
pub fn find(pid: u32) -> Option<Process> {
    // /proc also answers for the id of a thread, which it does not list.
    list(|listed| listed == pid).ok()?.pop()
}

/// Ends a process, unless its pid has passed to another.
pub fn kill(process: &Process) -> io::Result<()> {
    if is_running(process) {
        // SAFETY: takes no pointers.
        super::checked(unsafe { libc::kill(process.pid as libc::pid_t, libc::SIGKILL) })?;
    }
    Ok(())
}

fn is_running(process: &Process) -> bool {
    read_stat(process.pid).is_some_and(|now| now.started == process.started)
}

fn read_stat(pid: u32) -> Option<Process> {
    let task = tracesift_procfs::process(pid).filter(|task| !task.is_dead() || task.threads > 1)?;
    Some(Process { pid, parent: task.parent_pid, name: task.name, started: task.start_tick })
}

/// The name of its executable, and the whole of a name that the kernel cut.
pub(crate) fn other_names(process: &Process) -> Vec<String> {
    let file_name = |path: &[u8]| String::from_utf8_lossy(tracesift_procfs::file_name(path)).into_owned();
    let executable = fs::read_link(format!("/proc/{}/exe", process.pid));
    let mut names = Vec::from_iter(executable.map(|path| file_name(path.as_os_str().as_encoded_bytes())));
    if process.name.len() >= NAME_BYTES {
        // A script's name follows its interpreter and that one's option.
        let command = fs::read(format!("/proc/{}/cmdline", process.pid)).unwrap_or_default();
        let words = command.split(|&byte| byte == 0).take(3).map(file_name);
        names.extend(words.filter(|word| word.starts_with(&process.name)).take(1));
    }
    names
}

/// Tells when a process that is not our child has ended.
pub struct Watch {
    process: Process,
    /// Linux has these since 5.3.
    pidfd: Option<OwnedFd>,
}

impl Watch {
    pub fn new(process: &Process) -> Self {
        // SAFETY: the call takes no pointers, and a descriptor that it returns is new.
        let pidfd = unsafe {
            let opened = super::checked(libc::syscall(libc::SYS_pidfd_open, process.pid, 0));
            opened.ok().map(|pidfd| OwnedFd::from_raw_fd(pidfd as libc::c_int))
        };
        Self { process: process.clone(), pidfd }
    }

    /// Ends a wait when the process ends. Without one, ask [`Watch::has_ended`] from time to time.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }

    pub fn has_ended(&self) -> bool {
        match self.waitable() {
            Some(pidfd) => wait::any(&[pidfd], Duration::ZERO),
            None => !is_running(&self.process),
        }
    }
}
