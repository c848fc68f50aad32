//! The calls into Linux.

pub mod account;
pub mod background;
pub mod channel;
pub mod launch;
pub mod links;
pub mod minidump;
pub mod process;
pub mod signals;
pub mod source;
pub mod user;
pub mod wait;

/// Turns a C call's -1 into its error.
fn check<T: From<i8> + PartialEq>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
