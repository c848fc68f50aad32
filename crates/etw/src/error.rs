//! What went wrong with ETW, and what to do about it.

use std::fmt;

use windows_sys::Win32::Foundation as win;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("recording needs 64-bit Windows 10 or later, and this is {0}; files can still be read here")]
    OldWindows(String),
    #[error(
        "recording needs an administrator's rights; start the terminal with \"Run as administrator\" and \
         try again"
    )]
    NotElevated,
    #[error(
        "this account may not sample the CPU (it lacks SeSystemProfilePrivilege); add it to \"Profile system \
         performance\" in secpol.msc, under Local Policies, User Rights Assignment, then sign in again"
    )]
    NoProfilePrivilege,
    #[error("cannot {call}: {} (Windows error {code})", explanation(call, *code))]
    Call { call: Call, code: u32 },
    #[error(
        "no provider named {0} is registered here; `tracesift providers` lists them, and an EventSource or \
         TraceLogging provider is written *{0}"
    )]
    UnknownProvider(String),
    #[error("{provider} has no keyword named {keyword}; `tracesift providers {provider}` lists them")]
    UnknownKeyword { provider: String, keyword: String },
    #[error("{0} exists only on Linux; `tracesift providers` lists what Windows has")]
    LinuxSource(String),
    #[error(
        "this machine has no counter named {0}; `tracesift counters` lists those it has, and `tracesift \
         counters --reg-file` registers model-specific ones"
    )]
    UnknownCounter(String),
    #[error("Windows samples {name} every {least} to {most} events; choose an interval in that range")]
    CounterInterval { name: String, least: u32, most: u32 },
    #[error("cannot write the .etl file: {0}")]
    Output(#[source] std::io::Error),
    #[error("cannot start the thread that receives events: {0}")]
    Thread(#[source] std::io::Error),
}

/// What a failed call was meant to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Start,
    Stop,
    Stacks,
    StackCache,
    Keywords,
    Interval,
    Counters,
    ListCounters,
    ListProviders,
    Enable(String),
    Receive,
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Start => "start an ETW session",
            Self::Stop => "stop the ETW session",
            Self::Stacks => "turn on stacks",
            Self::StackCache => "turn on ETW's stack cache",
            Self::Keywords => "turn on the kernel's events",
            Self::Interval => "set the sampling interval",
            Self::Counters => "turn on the CPU counters",
            Self::ListCounters => "list the CPU counters",
            Self::ListProviders => "list the providers",
            Self::Enable(provider) => return write!(formatter, "enable {provider}"),
            Self::Receive => "receive the session's events",
        })
    }
}

impl Call {
    pub(crate) fn check(self, code: u32) -> Result<(), Error> {
        if code == win::ERROR_SUCCESS { Ok(()) } else { Err(Error::Call { call: self, code }) }
    }
}

fn explanation(call: &Call, code: u32) -> String {
    let text = match (call, code) {
        (Call::Enable(_), win::ERROR_ACCESS_DENIED) => {
            "the provider is closed to this account; leave it out, or record as SYSTEM"
        }
        (_, win::ERROR_ACCESS_DENIED | win::ERROR_PRIVILEGE_NOT_HELD) => {
            "access is denied; run as administrator, outside any container, and check that security software \
             allows tracing"
        }
        (Call::Start, win::ERROR_ALREADY_EXISTS) => "a session with its name exists; try again",
        (Call::Start, win::ERROR_NO_SYSTEM_RESOURCES) => {
            "Windows has no free session (it allows 8 for the kernel); `logman query -ets` lists them, and \
             `logman stop NAME -ets` stops one"
        }
        (Call::Enable(_), win::ERROR_NO_SYSTEM_RESOURCES) => {
            "it already serves as many sessions as it can; stop one that `logman query -ets` lists"
        }
        (Call::Enable(_), win::ERROR_TIMEOUT) => {
            "a process that holds it did not answer in time; resume or end any that is paused in a debugger"
        }
        (_, win::ERROR_DISK_FULL) => "the system drive, which backs the session, is full; free some space",
        (_, win::ERROR_BAD_PATHNAME) => {
            r"the session's backing file is busy or out of reach; check %SystemRoot%\System32\LogFiles\WMI"
        }
        (_, win::ERROR_NOT_ENOUGH_MEMORY | win::ERROR_OUTOFMEMORY | win::ERROR_NO_SYSTEM_RESOURCES) => {
            "the kernel is short of memory; lower --rate or the profile's buffers, or close other programs"
        }
        (Call::Counters, win::ERROR_BUSY | win::ERROR_WMI_ALREADY_ENABLED | win::ERROR_ALREADY_EXISTS) => {
            "another program is using them; stop the other profiler"
        }
        (Call::Counters, _) => {
            "the processor cannot count these together; ask for fewer (4 at most), or see `tracesift counters`"
        }
        (_, win::ERROR_NOT_SUPPORTED | win::ERROR_CALL_NOT_IMPLEMENTED) => {
            "this system does not support it; record on Windows 10 or later, outside any container or emulator"
        }
        (_, win::ERROR_INVALID_PARAMETER | win::ERROR_BAD_LENGTH) => {
            "Windows rejected the settings; try without --profile and --enable, and report this with the \
             output of `tracesift doctor`"
        }
        (Call::Stop, _) => "it may still be running; the next recording stops it",
        (_, win::ERROR_WMI_INSTANCE_NOT_FOUND | win::ERROR_CANCELLED) => {
            "another program stopped the session; close other tracing tools and try again"
        }
        (Call::Receive, win::ERROR_NOACCESS) => {
            "tracesift faulted while reading an event; report this with the output of `tracesift doctor`"
        }
        _ => {
            let message = std::io::Error::from_raw_os_error(code as i32).to_string();
            let message = message.split(" (os error").next().unwrap_or_default().trim_end_matches('.');
            return format!("{message}; `tracesift doctor` checks this machine");
        }
    };
    text.to_owned()
}
