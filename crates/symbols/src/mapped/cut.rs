//! Survives a file being cut while it is mapped. Reading past its new end raises SIGBUS, which would cost a
//! recording its last second and all its names.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::parallel::MOST_THREADS;

/// Each thread that names a module holds a few files, and each thread that reads its units one more.
const MOST_MAPPINGS: usize = 16 * MOST_THREADS * MOST_THREADS;

/// The addresses of a mapping, or zeros.
struct Span {
    start: AtomicUsize,
    end: AtomicUsize,
}

static SPANS: [Span; MOST_MAPPINGS] =
    [const { Span { start: AtomicUsize::new(0), end: AtomicUsize::new(0) } }; MOST_MAPPINGS];
static EARLIER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// While this lives, a mapping reads as zeros once a page of it turns out to be gone.
pub struct Guard(&'static Span);

impl Guard {
    pub fn new(mapping: &[u8]) -> Option<Self> {
        EARLIER_ACTION.get_or_init(install);
        let addresses = mapping.as_ptr_range();
        let claim = |span: &&Span| {
            span.start.compare_exchange(0, addresses.start.addr(), Ordering::SeqCst, Ordering::SeqCst).is_ok()
        };
        let span = SPANS.iter().find(claim)?;
        span.end.store(addresses.end.addr(), Ordering::SeqCst);
        Some(Self(span))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.end.store(0, Ordering::SeqCst);
        self.0.start.store(0, Ordering::SeqCst);
    }
}

fn install() -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the handler has the signature that SA_SIGINFO calls for.
    unsafe {
        let [mut action, mut earlier] = std::mem::zeroed::<[libc::sigaction; 2]>();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut earlier);
        earlier
    }
}

extern "C" fn on_bus_error(_signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a whole structure.
    let address = unsafe { (*info).si_addr() }.addr();
    let mut spans =
        SPANS.iter().map(|span| span.start.load(Ordering::SeqCst)..span.end.load(Ordering::SeqCst));
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the thread that faulted is borrowing this mapping, which is replaced by one of the same place
    // and size. Any other fault happens again, under the earlier action. Both calls are plain system calls.
    unsafe {
        let is_mended = spans.find(|span| span.contains(&address)).is_some_and(|span| {
            libc::mmap(span.start as *mut c_void, span.len(), libc::PROT_READ, flags, -1, 0)
                != libc::MAP_FAILED
        });
        if is_mended {
            super::CHANGES.fetch_add(1, Ordering::Relaxed);
        } else if let Some(earlier) = EARLIER_ACTION.get() {
            libc::sigaction(libc::SIGBUS, earlier, std::ptr::null_mut());
        }
    }
}
