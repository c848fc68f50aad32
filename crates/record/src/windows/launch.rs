//! A process that is created suspended.

use std::ffi::OsString;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::time::Duration;

use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT, CreateProcessW, GetExitCodeProcess, PROCESS_INFORMATION,
    ResumeThread, STARTF_USESTDHANDLES, STARTUPINFOW, TerminateProcess,
};

use super::signals::{Signal, Signals};
use super::wait::{self, Waitable};
use super::{check, command_line, own, wide};
use crate::launch::{Launch, LaunchError};

/// A process that has not yet run its program. Dropped, it never does.
pub struct Held {
    /// Taken on release.
    child: Option<Child>,
    pid: u32,
    thread: OwnedHandle,
    program: PathBuf,
}

impl Held {
    pub(crate) fn new(launch: &Launch) -> io::Result<Self> {
        let (application, line) = application_and_line(launch)?;
        let (application, mut line, variables) = (wide(application), wide(line), environment_block(launch));
        let streams =
            [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()];
        let startup = STARTUPINFOW {
            cb: size_of::<STARTUPINFOW>() as u32,
            // From a background process, which has no streams, a program gets a console of its own.
            dwFlags: if super::background::is_background() { 0 } else { STARTF_USESTDHANDLES },
            hStdInput: streams[0],
            hStdOutput: streams[1],
            hStdError: streams[2],
            ..Default::default()
        };
        let mut created = PROCESS_INFORMATION::default();
        // SAFETY: the strings end with zeros and outlive the call, and both handles it gives are new.
        let (process, thread) = unsafe {
            check(CreateProcessW(
                application.as_ptr(),
                line.as_mut_ptr(),
                null(),
                null(),
                1,
                CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT,
                variables.as_ptr().cast(),
                null(),
                &startup,
                &mut created,
            ))?;
            (own(created.hProcess)?, own(created.hThread)?)
        };
        let pid = created.dwProcessId;
        Ok(Self {
            child: Some(Child { pid, process, status: None }),
            pid,
            thread,
            program: launch.program().to_owned(),
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Lets the program run.
    pub fn release(mut self) -> Result<Child, LaunchError> {
        // SAFETY: the handle is open.
        let resumed = unsafe { ResumeThread(self.thread.as_raw_handle()) } != u32::MAX;
        let child = self.child.take_if(|_| resumed);
        child.ok_or_else(|| LaunchError { cause: io::Error::last_os_error(), program: self.program.clone() })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill();
        }
    }
}

fn application_and_line(launch: &Launch) -> io::Result<(PathBuf, OsString)> {
    let program = search(launch.program()).ok_or(io::ErrorKind::NotFound)?;
    let extension = program.extension().unwrap_or_default();
    if !extension.eq_ignore_ascii_case("bat") && !extension.eq_ignore_ascii_case("cmd") {
        return Ok((program, command_line::as_typed(&launch.command)));
    }
    let interpreter = std::env::var_os("ComSpec").unwrap_or(r"C:\Windows\System32\cmd.exe".into());
    // With /s, cmd takes off the outer quotes and no others.
    let mut line = OsString::from(r#"cmd.exe /d /s /c """#);
    line.push(program);
    line.push("\" ");
    line.push(command_line::as_typed(&launch.command[1..]));
    line.push("\"");
    Ok((interpreter.into(), line))
}

/// Finds a program as cmd does: in the working folder and then on PATH, with or without its extension.
fn search(program: &Path) -> Option<PathBuf> {
    let mut folders = vec![PathBuf::new()];
    if program.components().count() == 1 {
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    }
    let as_given = program.extension().map(|_| "");
    let extensions = as_given.into_iter().chain(["com", "exe", "bat", "cmd"]);
    let names: Vec<_> = extensions.map(|extension| program.with_added_extension(extension)).collect();
    let mut candidates = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    std::path::absolute(candidates.find(|candidate| candidate.is_file())?).ok()
}

fn environment_block(launch: &Launch) -> Vec<u16> {
    let is_set = |name: &OsString| launch.environment.iter().any(|(set, _)| set.eq_ignore_ascii_case(name));
    let mut variables: Vec<_> = std::env::vars_os().filter(|(name, _)| !is_set(name)).collect();
    variables.extend(launch.environment.iter().cloned());
    variables.sort_by_key(|(name, _)| name.to_ascii_uppercase());
    let entries = variables.into_iter().flat_map(|(name, value)| wide([name, value].join("=".as_ref())));
    entries.chain([0, 0]).collect()
}

/// A launched program. Dropped, it runs on.
pub struct Child {
    pid: u32,
    process: OwnedHandle,
    status: Option<i32>,
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Ends a wait when the program ends.
    pub fn waitable(&self) -> Waitable<'_> {
        self.process.as_handle()
    }

    /// Nothing once [`Child::status`] has told of the end.
    pub(crate) fn waitable_while_running(&self) -> Option<Waitable<'_>> {
        self.status.is_none().then(|| self.waitable())
    }

    /// Its exit code, if it has ended.
    pub fn status(&mut self) -> Option<i32> {
        self.status_within(Duration::ZERO)
    }

    /// Waits for the program to end.
    pub fn wait(&mut self, _signals: &Signals) -> i32 {
        loop {
            if let Some(status) = self.status_within(Duration::MAX) {
                return status;
            }
        }
    }

    /// Does nothing: the console tells every program that shares it.
    pub fn pass_on(&mut self, _signal: Signal) {}

    pub fn kill(&mut self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.process.as_raw_handle(), 1) };
    }

    fn status_within(&mut self, timeout: Duration) -> Option<i32> {
        self.status = wait::any(&[self.waitable()], timeout).then(|| exit_code(&self.process));
        self.status
    }
}

pub(super) fn exit_code(process: &OwnedHandle) -> i32 {
    let mut code = 0;
    // SAFETY: the handle is open, and the pointer is to a live integer.
    unsafe { GetExitCodeProcess(process.as_raw_handle(), &mut code) };
    code.cast_signed()
}
