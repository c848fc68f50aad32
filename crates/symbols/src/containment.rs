//! The PDB and cabinet libraries index by sizes from the file, and so panic on some damage.

use std::cell::Cell;
use std::panic::{self, UnwindSafe};
use std::sync::Once;

/// Runs `read`, and takes a panic in it for a damaged file. Panics elsewhere are reported as before.
pub fn contained<T>(read: impl FnOnce() -> Option<T> + UnwindSafe) -> Option<T> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    static QUIET_WHILE_READING: Once = Once::new();
    QUIET_WHILE_READING.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_READING.get() {
                report(panic);
            }
        }));
    });
    IS_READING.set(true);
    let result = panic::catch_unwind(read);
    IS_READING.set(false);
    result.ok()?
}
