//! A second run of the same command line, without a console.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::windows::io::{AsHandle, AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Threading::DETACHED_PROCESS;

use super::command_line;

/// Set for the second run, whose standard output is the pipe to the first.
const MARK: &str = "TRACESIFT_IN_BACKGROUND";

/// Which of the two processes this is, with its end of a pipe between them.
pub enum Side {
    Foreground(PipeReader),
    Background(File),
}

pub(super) fn is_background() -> bool {
    static IS_BACKGROUND: LazyLock<bool> = LazyLock::new(|| {
        let is_marked = std::env::var_os(MARK).is_some();
        // SAFETY: Windows locks its environment. A launched program must not see the mark.
        unsafe { std::env::remove_var(MARK) };
        is_marked
    });
    *IS_BACKGROUND
}

pub fn split() -> io::Result<Side> {
    // Whoever reads a stream waits until every process that inherited it has ended.
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        keep_from_children(stream);
    }
    if is_background() {
        let pipe = File::from(io::stdout().as_handle().try_clone_to_owned()?);
        // SAFETY: Rust treats a null stream as one that discards.
        unsafe { SetStdHandle(STD_OUTPUT_HANDLE, std::ptr::null_mut()) };
        return Ok(Side::Background(pipe));
    }
    let (reader, writer) = io::pipe()?;
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let mut command = Command::new(std::env::current_exe()?);
    command.raw_arg(command_line::as_typed(&arguments)).env(MARK, "1").creation_flags(DETACHED_PROCESS);
    command.stdin(Stdio::null()).stdout(writer).stderr(Stdio::null()).spawn()?;
    Ok(Side::Foreground(reader))
}

/// Does nothing: the second run never had the command's streams.
pub fn give_up_streams() {}

fn keep_from_children(handle: RawHandle) {
    // SAFETY: changes only a flag, and fails for a stream that is absent.
    unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
}
