//! Exit statuses.

use std::ffi::OsStr;

use crate::Status;

/// etwprof's status for a wrong command line on Windows, and the usual one elsewhere.
pub const BAD_USAGE: Status = if cfg!(windows) { 260 } else { 2 };

/// etwprof's status for a failed recording on Windows, and the usual one elsewhere.
pub const FAILED: Status = if cfg!(windows) { 262 } else { 1 };

/// `run` ends with its program's status, so its own failures need one that programs do not use.
pub const RUN_FAILED: Status = 125;

pub fn of_bad_usage(command: Option<&OsStr>) -> Status {
    match command.and_then(OsStr::to_str) {
        Some("run" | "demo") => RUN_FAILED,
        _ => BAD_USAGE,
    }
}

/// Prints the error of a command that has statuses of its own.
pub fn fail(error: &anyhow::Error, status: Status) -> Status {
    super::say(format_args!("tracesift: {error:#}"));
    status
}
