//! Processes as a tool help snapshot shows them.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    TerminateProcess,
};

use super::wait::{self, Waitable};
use super::{narrow, own};
use crate::process::Process;

/// The running processes whose pids are wanted.
pub fn list(mut wanted: impl FnMut(u32) -> bool) -> io::Result<Vec<Process>> {
    let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut processes = Vec::new();
    // SAFETY: the snapshot's handle is new, `entry` states its size, and its name ends with a zero.
    unsafe {
        let snapshot = own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))?;
        let mut found = Process32FirstW(snapshot.as_raw_handle(), &mut entry);
        while found != 0 {
            let pid = entry.th32ProcessID;
            if pid != 0 && wanted(pid) {
                let name = narrow(entry.szExeFile.as_ptr()).to_string_lossy().into_owned();
                processes.push(Process {
                    pid,
                    parent: entry.th32ParentProcessID,
                    name,
                    started: started(pid),
                });
            }
            found = Process32NextW(snapshot.as_raw_handle(), &mut entry);
        }
    }
    Ok(processes)
}

/// The running process with this pid.
pub fn find(pid: u32) -> Option<Process> {
    list(|listed| listed == pid).ok()?.pop()
}

/// Ends a process, unless its pid has passed to another.
pub fn kill(process: &Process) -> io::Result<()> {
    if !is_running(process) {
        return Ok(());
    }
    let handle = open(process.pid, PROCESS_TERMINATE)?;
    // SAFETY: the handle is open.
    super::check(unsafe { TerminateProcess(handle.as_raw_handle(), 1) })
}

fn is_running(process: &Process) -> bool {
    find(process.pid).is_some_and(|now| now.started == process.started)
}

pub(super) fn open(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: takes no pointers, and the handle is new.
    unsafe { own(OpenProcess(access, 0, pid)) }
}

/// Zero for a process that may not be asked.
fn started(pid: u32) -> u64 {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    if let Ok(process) = open(pid, PROCESS_QUERY_LIMITED_INFORMATION) {
        // SAFETY: the handle is open, and the pointers are to live values.
        unsafe { GetProcessTimes(process.as_raw_handle(), &mut created, &mut ended, &mut kernel, &mut user) };
    }
    u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime)
}

/// Its name without the extension.
pub(crate) fn other_names(process: &Process) -> Vec<String> {
    Vec::from_iter(process.name.rsplit_once('.').map(|(stem, _)| stem.to_owned()))
}

/// Tells when a process that is not our child has ended.
pub struct Watch {
    process: Process,
    handle: Option<OwnedHandle>,
}

impl Watch {
    pub fn new(process: &Process) -> Self {
        Self { process: process.clone(), handle: open(process.pid, PROCESS_SYNCHRONIZE).ok() }
    }

    /// Ends a wait when the process ends. Without one, ask [`Watch::has_ended`] from time to time.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.handle.as_ref().map(AsHandle::as_handle)
    }

    pub fn has_ended(&self) -> bool {
        match self.waitable() {
            Some(handle) => wait::any(&[handle], Duration::ZERO),
            None => !is_running(&self.process),
        }
    }
}
