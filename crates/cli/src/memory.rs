//! The process's allocator: the system's, with a clear end when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::Status;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Part of the message, ready for the moment when nothing can be allocated.
static CULPRIT: Mutex<String> = Mutex::new(String::new());
static STATUS: AtomicI32 = AtomicI32::new(1);

/// Names the file that takes the memory from now on.
pub fn blame(path: &Path) {
    let words = format!(" while reading {path:?}");
    *CULPRIT.lock().unwrap_or_else(PoisonError::into_inner) = words;
}

/// Sets the exit status for running out of memory, if that is not 1.
pub fn fail_with(status: Status) {
    STATUS.store(status, Ordering::Relaxed);
}

struct Allocator;

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() { exhausted() } else { block }
}

#[cold]
fn exhausted() -> ! {
    let culprit = CULPRIT.lock().unwrap_or_else(PoisonError::into_inner);
    let remedy = "give tracesift more, or use a shorter recording or one of fewer processes";
    let _ = writeln!(std::io::stderr(), "tracesift: out of memory{culprit}; {remedy}");
    tracesift_record::output::remove_unfinished();
    std::process::exit(STATUS.load(Ordering::Relaxed))
}

// SAFETY: every call goes to the system's allocator unchanged, and its result comes back unchanged.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
