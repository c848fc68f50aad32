//! Why a recording cannot start, and what to do about it.

use std::io;

use crate::kernel::event::Subject;
use crate::kernel::settings;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", refusal(*.paranoid))]
    Refused { paranoid: i32 },
    #[error("this kernel has no perf_event; use one built with CONFIG_PERF_EVENTS")]
    NoPerfEvents,
    #[error("there is no process {0}; check the pid")]
    NoSuchProcess(u32),
    #[error("process {0} belongs to another user or is protected; run tracesift with sudo")]
    NotOurs(u32),
    #[error("{0} needs more rights than this user has; run tracesift with sudo")]
    NeedsRights(String),
    #[error(
        "the rate must be from 1 to {most} Hz on this machine, not {rate_hz}; \
         lower --rate, or raise kernel.perf_event_max_sample_rate"
    )]
    Rate { rate_hz: u32, most: u32 },
    #[error("no memory may be locked for the sample buffers; stop other profilers, or raise `ulimit -l`")]
    NoLockedMemory,
    #[error(
        "recording takes a file for each thread, CPU and event, which is over the limit; raise `ulimit -Hn`"
    )]
    TooManyFiles,
    #[error("{name} cannot be recorded: {cause}")]
    Unavailable { name: String, cause: String },
    #[error("{action} failed: {cause}")]
    System { action: String, cause: io::Error },
}

fn refusal(paranoid: i32) -> String {
    if paranoid > 2 {
        format!(
            "kernel.perf_event_paranoid is {paranoid}, which forbids all profiling; \
             run `sudo sysctl kernel.perf_event_paranoid=2`, or run tracesift with sudo"
        )
    } else {
        "a security policy forbids perf_event_open; in a container, add the capability PERFMON \
         (`docker run --cap-add PERFMON`)"
            .into()
    }
}

impl Error {
    pub(crate) fn unavailable(name: impl ToString, cause: impl Into<String>) -> Self {
        Self::Unavailable { name: name.to_string(), cause: cause.into() }
    }

    pub(crate) fn system(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.raw_os_error() {
            Some(libc::EMFILE | libc::ENFILE) => Self::TooManyFiles,
            _ => Self::System { action: action.into(), cause },
        }
    }

    pub(crate) fn of_event(name: &str, subject: Subject, cause: io::Error) -> Self {
        match (cause.raw_os_error(), subject) {
            (Some(libc::ESRCH), Subject::Thread(tid)) => Self::NoSuchProcess(tid),
            (Some(libc::EACCES), Subject::Thread(tid)) => Self::NotOurs(tid),
            (Some(libc::EACCES), Subject::Machine) => {
                Self::NeedsRights(format!("recording {name} on the whole machine"))
            }
            (Some(libc::EPERM), _) => Self::NeedsRights(name.into()),
            _ => Self::system(format!("opening the event for {name}"))(cause),
        }
    }

    /// For the failure to open the most harmless event there is.
    pub(crate) fn of_first_event(cause: io::Error) -> Self {
        match cause.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) => Self::Refused { paranoid: settings::paranoid() },
            Some(libc::ENOSYS) => Self::NoPerfEvents,
            _ => Self::system("perf_event_open")(cause),
        }
    }
}
