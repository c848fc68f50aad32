//! Requests to stop: Ctrl+C, Ctrl+Break, and the console closing.

use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use super::wait;

static CAUGHT: AtomicBool = AtomicBool::new(false);
static CLOSING: AtomicBool = AtomicBool::new(false);

/// A request to stop.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    is_closing: bool,
}

impl Signal {
    pub fn is_from_keyboard(self) -> bool {
        !self.is_closing
    }
}

/// While this lives, a request to stop rings [`wait::alarm`] and does not end the process.
pub struct Signals(());

impl Signals {
    pub fn catch() -> Self {
        // SAFETY: the handler is a function with the right signature.
        unsafe { SetConsoleCtrlHandler(Some(note), 1) };
        Self(())
    }

    /// The request that came since the last call, if any.
    pub fn take(&self) -> Option<Signal> {
        CAUGHT.swap(false, Ordering::SeqCst).then(|| Signal { is_closing: CLOSING.load(Ordering::SeqCst) })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        if !CLOSING.load(Ordering::SeqCst) {
            // SAFETY: removes the handler that `catch` added.
            unsafe { SetConsoleCtrlHandler(Some(note), 0) };
        }
    }
}

/// Lets a request to stop end the process as usual, but only after `clean_up`.
pub(crate) fn before_ending(clean_up: fn()) {
    static CLEAN_UP: std::sync::OnceLock<fn()> = std::sync::OnceLock::new();
    extern "system" fn pass_on(_event: u32) -> windows_sys::core::BOOL {
        CLEAN_UP.get().inspect(|clean_up| clean_up());
        0
    }
    CLEAN_UP.get_or_init(|| clean_up);
    // SAFETY: the handler is a function with the right signature.
    unsafe { SetConsoleCtrlHandler(Some(pass_on), 1) };
}

/// Runs on a thread of its own.
unsafe extern "system" fn note(event: u32) -> windows_sys::core::BOOL {
    let is_closing = !matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    CLOSING.fetch_or(is_closing, Ordering::SeqCst);
    CAUGHT.store(true, Ordering::SeqCst);
    wait::ring_alarm();
    // When the console closes, Windows ends the process as soon as this returns, or after five seconds.
    if is_closing {
        loop {
            std::thread::park();
        }
    }
    1
}
