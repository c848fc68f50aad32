//! Spreads independent jobs over the cores. A pool would cost more CPU time than these short jobs do.
//!
//! ```
//! use tracesift_parallel::{cores, map};
//!
//! let numbers = Vec::from_iter(0..10_000);
//! assert!(map(cores(), &numbers, |number| 2 * number).into_iter().eq((0..20_000).step_by(2)));
//! ```

mod placement;

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use placement::{spawn, spawn_scoped};

/// How many threads of this process can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// The result of `job` for each item, in the items' order. The caller's thread is one of `threads`.
pub fn map<'a, T: Sync, R: Send>(threads: usize, items: &'a [T], job: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let threads = threads.min(items.len());
    if threads < 2 {
        return items.iter().map(job).collect();
    }
    let next = AtomicUsize::new(0);
    let work = || -> Vec<(usize, R)> {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        positions.map_while(|position| Some((position, job(items.get(position)?)))).collect()
    };
    let mut results = std::thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let threads: Vec<_> = (1..threads).filter_map(|_| spawn_scoped(scope, work).ok()).collect();
        let mut results = work();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Does two jobs, `at_once` if that is worth a thread. The second runs on the caller's.
///
/// ```
/// for at_once in [false, true] {
///     let (mut one, mut other) = (0, 0);
///     tracesift_parallel::both(at_once, || one += 1, || other += 2);
///     assert_eq!((one, other), (1, 2));
/// }
/// ```
pub fn both(at_once: bool, first: impl FnOnce() + Send, second: impl FnOnce()) {
    let mut first = Some(first);
    std::thread::scope(|scope| {
        if at_once && cores() > 1 {
            let _ = spawn_scoped(scope, || first.take().map(|job| job()));
        }
        second();
    });
    // No thread has started.
    if let Some(job) = first {
        job();
    }
}
