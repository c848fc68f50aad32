//! A child that is forked at once and waits at a pipe before it execs.

use std::ffi::{CString, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;

use libc::{c_char, c_int};

use super::account::Account;
use super::checked;
use super::signals::{Signal, Signals, is_ignored};
use super::wait::{self, Waitable};
use crate::launch::{Launch, LaunchError};

/// What Rust's runtime changes before `main`, as this process got it.
#[derive(Clone, Copy, Default)]
struct Inherited {
    ignores_sigpipe: bool,
    closed_streams: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_inherited() {
        // SAFETY: only asks whether the descriptor is open.
        let closed_streams = [0, 1, 2].map(|stream| unsafe { libc::fcntl(stream, libc::F_GETFD) } == -1);
        let _ = INHERITED.set(Inherited { ignores_sigpipe: is_ignored(libc::SIGPIPE), closed_streams });
    }
    note_inherited
};

/// A process that has not yet run its program. Dropped, it never does.
pub struct Held {
    pid: libc::pid_t,
    program: PathBuf,
    /// A byte lets the child exec; closing makes it exit.
    gate: PipeWriter,
    /// Gives exec's error number, or closes when exec succeeds.
    failure: PipeReader,
}

impl Held {
    pub(crate) fn new(launch: &Launch) -> io::Result<Self> {
        let credentials = launch.user.as_ref().map(Account::credentials);
        let mut set = launch.environment.clone();
        set.extend(launch.user.iter().flat_map(Account::variables));
        let is_dropped = |name: &OsString| {
            set.iter().any(|(other, _)| other == name)
                || launch.user.is_some() && name.as_encoded_bytes().starts_with(b"SUDO_")
        };
        let variables = std::env::vars_os().filter(|(name, _)| !is_dropped(name)).chain(set.clone());
        let variables = CStrings::new(variables.map(|(name, value)| [name, value].join("=".as_ref())))?;
        let arguments = CStrings::new(launch.command.iter().cloned())?;
        let program = CString::new(launch.program().as_os_str().as_encoded_bytes())?;
        let inherited = INHERITED.get().copied().unwrap_or_default();
        let (gate_reader, gate) = io::pipe()?;
        let (failure, failure_writer) = io::pipe()?;

        // SAFETY: the child neither allocates nor locks, and leaves by exec or `_exit`. Its pointers are
        // to strings made above, in arrays that end with null.
        unsafe {
            let pid = checked(libc::fork())?;
            if pid != 0 {
                return Ok(Self { pid, program: launch.program().to_owned(), gate, failure });
            }
            libc::close(gate.as_raw_fd());
            if (&gate_reader).read_exact(&mut [0]).is_ok() {
                libc::signal(
                    libc::SIGPIPE,
                    if inherited.ignores_sigpipe { libc::SIG_IGN } else { libc::SIG_DFL },
                );
                for stream in (0..3).filter(|&stream| inherited.closed_streams[stream]) {
                    libc::close(stream as c_int);
                }
                if credentials.as_ref().is_none_or(|credentials| credentials.assume().is_ok()) {
                    libc::execvpe(program.as_ptr(), arguments.pointers.as_ptr(), variables.pointers.as_ptr());
                }
                let _ = (&failure_writer).write(&(*libc::__errno_location()).to_ne_bytes());
            }
            libc::_exit(127)
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Lets the program run.
    pub fn release(mut self) -> Result<Child, LaunchError> {
        let mut number = [0; size_of::<c_int>()];
        let cause = match self.gate.write_all(&[1]).map(|()| self.failure.read_exact(&mut number)) {
            Ok(Err(_)) => return Ok(Child { pid: self.pid, status: None }),
            Ok(Ok(())) => io::Error::from_raw_os_error(c_int::from_ne_bytes(number)),
            Err(_) => io::Error::other("it was killed before it started"),
        };
        Err(LaunchError { program: self.program, cause })
    }
}

/// An array of strings as exec takes it.
struct CStrings {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    fn new(strings: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let strings = strings.map(|string| CString::new(string.into_vec())).collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }
}

/// A launched program. Dropped, it runs on.
pub struct Child {
    pid: libc::pid_t,
    status: Option<i32>,
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Ends a wait when the program ends, as long as [`Signals`] are caught.
    pub fn waitable(&self) -> Waitable<'_> {
        wait::alarm()
    }

    /// Nothing once [`Child::status`] has told of the end.
    pub(crate) fn waitable_while_running(&self) -> Option<Waitable<'_>> {
        self.status.is_none().then(|| self.waitable())
    }

    /// Its status as a shell gives it, if it has ended: 128 plus the number of a signal that killed it.
    pub fn status(&mut self) -> Option<i32> {
        let mut raw = 0;
        // SAFETY: the pointer is to a live integer.
        if self.status.is_none() && unsafe { libc::waitpid(self.pid, &mut raw, libc::WNOHANG) } == self.pid {
            let status = ExitStatus::from_raw(raw);
            self.status = status.code().or(status.signal().map(|signal| 128 + signal));
        }
        self.status
    }

    /// Waits for the program to end, and passes signals on to it meanwhile.
    pub fn wait(&mut self, signals: &Signals) -> i32 {
        loop {
            wait::reset_alarm();
            if let Some(status) = self.status() {
                return status;
            }
            if let Some(signal) = signals.take() {
                self.pass_on(signal);
            }
            wait::any(&[wait::alarm()], Duration::MAX);
        }
    }

    /// Gives the program a signal that it would have had without tracesift in between.
    pub fn pass_on(&mut self, signal: Signal) {
        if !signal.is_from_keyboard() {
            self.send(signal.number);
        }
    }

    pub fn kill(&mut self) {
        self.send(libc::SIGKILL);
    }

    fn send(&mut self, number: c_int) {
        if self.status().is_none() {
            // SAFETY: takes no pointers. The child is not reaped, so the pid is still its own.
            unsafe { libc::kill(self.pid, number) };
        }
    }
}
