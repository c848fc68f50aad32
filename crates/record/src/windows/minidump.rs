//! A minidump of a running process, which is paused meanwhile.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::ptr::null;

use anyhow::{Context, Result};
use windows_sys::Win32::System::Diagnostics::Debug::MiniDumpWriteDump;
use windows_sys::Win32::System::Threading::{PROCESS_DUP_HANDLE, PROCESS_QUERY_INFORMATION, PROCESS_VM_READ};

pub fn write(pid: u32, flags: u32, file: &File) -> Result<()> {
    tracesift_etw::enable_debug_privilege();
    let access = PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | PROCESS_DUP_HANDLE;
    let process = super::process::open(pid, access).context("it may not be read")?;
    let (process, file) = (process.as_raw_handle(), file.as_raw_handle());
    // SAFETY: both handles are open, and the three pointers may be null.
    Ok(super::check(unsafe {
        MiniDumpWriteDump(process, pid, file, flags.cast_signed(), null(), null(), null())
    })?)
}
