//! Code that a process made at run time: what it is, and where it lay when.

pub mod jitdump;
mod label;
mod map;
pub mod perf_map;

use std::sync::Arc;

pub use self::label::Label;
pub use self::map::CodeMap;

/// One compiled function.
pub struct Code {
    pub label: Label,
    pub lines: Option<Box<dyn Lines>>,
}

pub trait Lines: Send + Sync {
    /// The source file and line of an offset in the code.
    fn at(&self, offset: u64) -> Option<(String, u32)>;

    /// The memory that this holds.
    fn bytes(&self) -> usize;
}

/// The news that some addresses hold other code now.
pub struct Load {
    pub start: u64,
    pub size: u64,
    pub content: Content,
    pub time: Time,
}

pub enum Content {
    New(Arc<Code>),
    /// The code that started at this address.
    MovedFrom(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    At(u64),
    /// Some time in between. Where it replaces other code, the samples of that span get no name.
    Between(u64, u64),
    /// Before the other loads, even those that were told earlier.
    Earlier,
}

/// A file of a runtime is not what it should be. The text says how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Damaged(pub &'static str);
