//! Asks Linux for huge pages under glibc's heap. Faults on small ones take a third of the time to read a trace.

use std::sync::atomic::{AtomicUsize, Ordering};

const HUGE_PAGE: usize = 2 << 20;
/// The size from which a block gets a mapping of its own.
const OWN_MAPPING: i32 = 16 << 20;
/// The heap grows by this much at once, and keeps it. Only what is used takes memory.
const FIRST_ROOM: i32 = 48 << 20;
/// glibc's default.
const LATER_ROOM: i32 = 128 << 10;

static LEAST_BLOCK: AtomicUsize = AtomicUsize::new(usize::MAX);

/// For a command that reads a trace. A recorder is better off small.
pub fn prefer_huge_pages() {
    if LEAST_BLOCK.swap(2 * HUGE_PAGE, Ordering::Relaxed) != usize::MAX {
        return;
    }
    // SAFETY: these calls set limits, ask where the heap ends, and take two blocks that are never used.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING);
        libc::mallopt(libc::M_TRIM_THRESHOLD, FIRST_ROOM + OWN_MAPPING);
        libc::mallopt(libc::M_TOP_PAD, FIRST_ROOM);
        let start = libc::sbrk(0);
        let block = std::hint::black_box(libc::malloc(HUGE_PAGE));
        libc::mallopt(libc::M_TOP_PAD, LATER_ROOM);
        advise(start.cast(), libc::sbrk(0).addr().saturating_sub(start.addr()));
        // The page in which that block ends has begun as small ones.
        std::hint::black_box(libc::malloc(HUGE_PAGE - block.addr() % HUGE_PAGE));
    }
}

/// Takes each block that `malloc` has given.
#[inline]
pub(super) fn offer(block: *mut u8, size: usize) {
    if size >= LEAST_BLOCK.load(Ordering::Relaxed) {
        // SAFETY: the block is live. Its whole mapping is advised, since a split one could not grow in place.
        advise(block, unsafe { libc::malloc_usable_size(block.cast()) });
    }
}

fn advise(start: *mut u8, length: usize) {
    // SAFETY: this advice changes no content, and is refused for a range that is not mapped.
    unsafe {
        let before = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(start.wrapping_sub(before).cast(), before + length, libc::MADV_HUGEPAGE);
    }
}
