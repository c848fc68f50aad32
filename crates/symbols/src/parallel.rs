//! How many threads look up names.

/// Calls nest two deep (modules, then their units), so this is the root of the most threads there can be.
pub const MOST_THREADS: usize = 8;

pub fn cores() -> usize {
    MOST_THREADS.min(tracesift_parallel::cores())
}

/// The result of `job` for each item, in the items' order.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], job: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    tracesift_parallel::map(cores(), items, job)
}
