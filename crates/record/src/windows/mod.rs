//! The calls into Windows.

pub mod background;
pub mod channel;
mod command_line;
pub mod elevation;
pub mod launch;
pub mod minidump;
pub mod process;
pub mod signals;
pub mod source;
pub mod user;
pub mod wait;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// Turns a call's FALSE into its error.
fn check(result: windows_sys::core::BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Takes the handle that a call returned, or gives the call's error.
///
/// # Safety
/// Nothing else may own the handle.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Text as Windows takes it.
fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Text as Windows gives it.
///
/// # Safety
/// `text` must point to a string that ends with a zero.
unsafe fn narrow(text: *const u16) -> OsString {
    // SAFETY: reads no further than the zero.
    unsafe {
        let length = (0..).take_while(|&index| *text.add(index) != 0).count();
        OsString::from_wide(std::slice::from_raw_parts(text, length))
    }
}
