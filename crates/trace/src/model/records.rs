//! Samples, waits, file operations and losses.

use serde::{Deserialize, Serialize};

use super::table::id;
use super::{StackId, StringId, ThreadId};

id!(MetricId(u16));

impl MetricId {
    /// The CPU timer, whose samples each weigh one, unless a reader has summed equal ones.
    pub const CPU: Self = Self(0);
}

/// What the weights of some samples measure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metric {
    /// As `--weight` takes it.
    pub name: String,
    pub kind: MetricKind,
}

impl Metric {
    pub fn new(name: impl Into<String>, kind: MetricKind) -> Self {
        Self { name: name.into(), kind }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    Timer,
    /// A counter that takes a stack every N events. The weight is N.
    Sampled,
    /// A counter read when a thread leaves the CPU. The weight is its growth, and there is no stack.
    Gathered,
    /// Measured nanoseconds, such as the self time of traced calls.
    Nanoseconds,
    /// An exact count, such as that of traced calls.
    Count,
}

impl MetricKind {
    /// How many samples a row of this kind and weight stands for.
    #[inline]
    pub fn samples(self, weight: u64) -> u64 {
        match self {
            Self::Timer => weight,
            Self::Sampled => 1,
            Self::Gathered | Self::Nanoseconds | Self::Count => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub time_ns: u64,
    pub thread: ThreadId,
    pub stack: StackId,
    /// Narrow, to keep ten million samples small: see [`Trace::add_weighted`](super::Trace::add_weighted).
    pub weight: u32,
    pub metric: MetricId,
    pub cpu: u16,
}

impl Sample {
    /// A sample of the CPU timer.
    pub fn cpu(time_ns: u64, thread: ThreadId, cpu: u16, stack: StackId) -> Self {
        Self { time_ns, thread, stack, weight: 1, metric: MetricId::CPU, cpu }
    }
}

/// One stretch that a thread spent off the CPU: first blocked, then runnable. Either may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub start_ns: u64,
    /// Where the system does not report the wake-up, this runs until the thread is on a CPU again.
    pub blocked_ns: u64,
    pub runnable_ns: u64,
    pub thread: ThreadId,
    pub stack: StackId,
    pub waker: Waker,
}

impl Wait {
    pub fn duration_ns(&self) -> u64 {
        self.blocked_ns.saturating_add(self.runnable_ns)
    }

    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns())
    }
}

/// What ended the blocked part of a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waker {
    Unknown,
    /// A timer or a device.
    Interrupt,
    Thread(ThreadId),
    /// A thread outside the targets, of which only the id is kept.
    Foreign {
        tid: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileIo {
    /// When the operation began.
    pub time_ns: u64,
    pub duration_ns: u64,
    pub bytes: u64,
    pub thread: ThreadId,
    /// [`StringId::EMPTY`] if the trace does not name the file.
    pub path: StringId,
    pub operation: FileOperation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOperation {
    Open,
    Read,
    Write,
    Other,
    /// A transfer from the disk on the file's behalf, below the cache.
    DiskRead,
    DiskWrite,
}

impl FileOperation {
    /// In the order of their numbers in a .sift file.
    pub(crate) const ALL: [Self; 6] =
        [Self::Open, Self::Read, Self::Write, Self::Other, Self::DiskRead, Self::DiskWrite];
}

/// Events that were dropped at some time in this range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub start_ns: u64,
    pub end_ns: u64,
    pub count: u64,
}
