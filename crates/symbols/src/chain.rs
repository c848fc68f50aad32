//! What is known about one address.

use std::ops::Range;
use std::sync::Arc;

/// A function, and where in its source an address lies.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub function: Arc<str>,
    pub file: Option<Arc<str>>,
    /// Zero when unknown.
    pub line: u32,
}

impl Location {
    pub fn without_source(function: impl Into<Arc<str>>) -> Self {
        Self { function: function.into(), file: None, line: 0 }
    }
}

/// The function that holds an address, then each call inlined there. Empty when the address has no name.
pub type Chain = Vec<Location>;

/// The positions of those sorted `addresses` that lie in `span`.
pub fn covered(addresses: &[u64], span: Range<u64>) -> Range<usize> {
    let first = addresses.partition_point(|&address| address < span.start);
    first..first + addresses[first..].iter().take_while(|&&address| address < span.end).count()
}
