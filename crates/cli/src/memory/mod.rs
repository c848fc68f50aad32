//! The process's allocator: the system's, with a clear end when memory runs out, and huge pages for readers.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod huge_pages;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod huge_pages {
    pub fn prefer_huge_pages() {}
    pub(super) fn offer(_block: *mut u8, _size: usize) {}
}

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};

pub use self::huge_pages::prefer_huge_pages;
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

impl Allocator {
    #[inline]
    fn deliver(block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            exhausted();
        }
        huge_pages::offer(block, size);
        block
    }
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
        Self::deliver(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above. These blocks get no huge pages, since many are sparse tables.
        Self::deliver(unsafe { System.alloc_zeroed(layout) }, 0)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        Self::deliver(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
