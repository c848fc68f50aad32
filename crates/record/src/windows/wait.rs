//! Sleeping until something happens.

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null;
use std::sync::LazyLock;
use std::time::Duration;

use windows_sys::Win32::System::Threading::{
    CreateEventW, INFINITE, ResetEvent, SetEvent, WaitForMultipleObjects,
};

/// Something that can end a wait.
pub type Waitable<'a> = BorrowedHandle<'a>;

/// Windows waits for no more objects than this at once.
const MOST_OBJECTS: usize = 64;

static ALARM: LazyLock<OwnedHandle> = LazyLock::new(|| {
    // SAFETY: both pointers may be null, and the handle is new.
    unsafe { super::own(CreateEventW(null(), 1, 0, null())) }.expect("an event can be created")
});

/// Rung by a caught signal and by a request to a session.
pub fn alarm() -> Waitable<'static> {
    ALARM.as_handle()
}

pub fn ring_alarm() {
    // SAFETY: the event is never closed.
    unsafe { SetEvent(ALARM.as_raw_handle()) };
}

/// Silences the alarm. Look for what rang it afterwards, so that nothing is missed.
pub fn reset_alarm() {
    // SAFETY: the event is never closed.
    unsafe { ResetEvent(ALARM.as_raw_handle()) };
}

/// Waits until one of the first 64 `sources` is ready, and says whether one is.
pub fn any(sources: &[Waitable<'_>], timeout: Duration) -> bool {
    let handles: Vec<_> = sources.iter().take(MOST_OBJECTS).map(AsRawHandle::as_raw_handle).collect();
    let milliseconds = timeout.as_micros().div_ceil(1000).try_into().unwrap_or(INFINITE);
    let count = handles.len() as u32;
    // SAFETY: the pointer and the count describe `handles`, which are open.
    unsafe { WaitForMultipleObjects(count, handles.as_ptr(), 0, milliseconds) < count }
}
