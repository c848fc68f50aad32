//! Events, and the blocks of shared memory that carry them.
//!
//! A thread claims a free block, appends events, and closes it; the collector reads behind it and frees
//! the block. Unlike a ring for each thread, one pool lets a single busy thread use all the memory.

use std::cell::UnsafeCell;
use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU32;

use super::Mapping;

const BLOCK_BYTES: usize = 64 << 10;
pub const BLOCK_CAPACITY: usize = BLOCK_BYTES - 64;
/// The file grows by this much at a time.
pub const SEGMENT_BYTES: usize = 16 * BLOCK_BYTES;

/// The values of [`Block::state`].
pub mod state {
    pub const FREE: u32 = 0;
    pub const OPEN: u32 = 1;
    pub const CLOSED: u32 = 2;
}

#[repr(C, align(64))]
pub struct Block {
    pub state: AtomicU32,
    /// How many bytes of `data` hold whole events.
    pub used: AtomicU32,
    pub recording: AtomicU32,
    /// The agent's number for the thread, which is never reused.
    pub thread: AtomicU32,
    pub os_thread: AtomicU32,
    /// Counts the thread's blocks in this recording from 0.
    pub ordinal: AtomicU32,
    padding: [u32; 10],
    pub data: UnsafeCell<[u8; BLOCK_CAPACITY]>,
}

// SAFETY: `data` is written only past `used` and read only below it.
unsafe impl Sync for Block {}

pub struct Segment(Mapping);

impl Segment {
    /// The file must be long enough to hold this segment.
    pub fn map(file: &File, index: usize) -> io::Result<Self> {
        Mapping::new(file, (index * SEGMENT_BYTES) as u64, SEGMENT_BYTES).map(Self)
    }

    pub fn blocks(&self) -> &[Block] {
        // SAFETY: the mapping is that large and aligned to a page, and any bytes are a valid block.
        unsafe { std::slice::from_raw_parts(self.0.start().cast(), SEGMENT_BYTES / size_of::<Block>()) }
    }
}

/// An event is a `u32` of `operand << KIND_BITS | kind`, then the clock's ticks as a `u64`.
pub mod event {
    pub const KIND_BITS: u32 = 3;
    pub const BYTES: usize = 12;

    /// The operand is a method. The payload holds its arguments.
    pub const ENTER: u32 = 0;
    /// Ends the innermost call; the operand is an [`Outcome`](super::Outcome). The payload holds the
    /// result, and then all arguments again if any is passed by reference.
    pub const LEAVE: u32 = 1;
    /// The payload holds the exception's number on this thread, its type and its message as a value.
    pub const THROW: u32 = 2;
    /// The operand is an [`ExceptionStatus`](super::ExceptionStatus); the payload, the exception's number.
    pub const EXCEPTION_STATUS: u32 = 3;
    pub const THREAD_END: u32 = 4;
    /// Part of the next event's payload. It has no ticks, but as many bytes as the operand says.
    pub const PAYLOAD: u32 = 5;
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned,
    /// It handed its frame to the next call.
    TailCall,
    /// An exception passed through it.
    Unwound,
    /// It was still running when the recording or its thread ended.
    Unfinished,
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Returned, Self::TailCall, Self::Unwound, Self::Unfinished];

    pub fn name(self) -> &'static str {
        ["returned", "tail_call", "unwound", "unfinished"][self as usize]
    }
}

/// What became of an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExceptionStatus {
    /// Nothing handled it before the recording ended.
    Incomplete,
    Caught,
    /// The runtime's native code handled it.
    UnmanagedCaught,
    /// Another exception left its `catch` or `finally` block.
    Superseded,
    /// It left an exception filter, where the runtime discards it.
    UnhandledInFilter,
}

impl ExceptionStatus {
    pub const ALL: [Self; 5] =
        [Self::Incomplete, Self::Caught, Self::UnmanagedCaught, Self::Superseded, Self::UnhandledInFilter];

    /// As DebugTools spells it.
    pub fn name(self) -> &'static str {
        ["Incomplete", "Caught", "UnmanagedCaught", "Superseded", "UnhandledInFilter"][self as usize]
    }
}
