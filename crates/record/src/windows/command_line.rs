//! Command lines, which on Windows are one string that each program splits by its own rules.

use std::ffi::{OsStr, OsString};

use windows_sys::Win32::System::Environment::GetCommandLineW;

use crate::words;

/// These words as one string: just as they were typed, if they end this process's own command line.
pub fn as_typed(command: &[OsString]) -> OsString {
    // SAFETY: the string ends with a zero and lives as long as the process.
    let own = unsafe { super::narrow(GetCommandLineW()) };
    let own = own.as_encoded_bytes();
    let own_words = words::split(own);
    let tail = &own_words[own_words.len().saturating_sub(command.len())..];
    let is_tail =
        tail.iter().map(|word| &word.bytes[..]).eq(command.iter().map(|word| word.as_encoded_bytes()));
    match tail.first() {
        // SAFETY: a word begins at the start or after an ASCII blank, which is a boundary.
        Some(first) if is_tail => unsafe { OsStr::from_encoded_bytes_unchecked(&own[first.offset..]) }.into(),
        _ => join(command),
    }
}

pub fn join(command: &[OsString]) -> OsString {
    let line = words::join(command.iter().map(|word| word.as_encoded_bytes()));
    // SAFETY: joining only puts ASCII next to ASCII or between whole strings.
    unsafe { OsString::from_encoded_bytes_unchecked(line) }
}
