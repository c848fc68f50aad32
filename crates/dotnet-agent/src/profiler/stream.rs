//! One thread's events on their way into shared memory.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::channel::{Channel, Label};
use crate::protocol::{BLOCK_CAPACITY, Block, event, state};

/// Up to here a payload is copied byte by byte: it has just been written in small pieces, and a wider read
/// would wait until all earlier writes, also those to the block, have reached the cache.
const SHORT_PAYLOAD: usize = 32;

pub struct Stream {
    channel: &'static Channel,
    /// For the next block.
    label: Label,
    block: Option<&'static Block>,
    used: usize,
    /// After a gap, later events could not be placed in the tree.
    broken: bool,
}

impl Stream {
    pub fn new(channel: &'static Channel, thread: u32) -> Self {
        let label = Label { recording: 0, thread, os_thread: os_thread(), ordinal: 0 };
        Self { channel, label, block: None, used: 0, broken: false }
    }

    #[inline]
    pub fn recording(&self) -> u32 {
        self.label.recording
    }

    pub fn restart(&mut self, recording: u32) {
        self.close();
        (self.label.recording, self.label.ordinal, self.broken) = (recording, 0, false);
    }

    pub fn close(&mut self) {
        if let Some(block) = self.block.take() {
            block.state.store(state::CLOSED, Release);
        }
    }

    /// Says that the thread has ended, if it has said anything.
    pub fn end(&mut self) {
        if self.block.is_some() {
            self.event(event::THREAD_END, 0);
        }
    }

    #[inline]
    pub fn event(&mut self, kind: u32, operand: u32) {
        if let Some(block) = self.room(event::BYTES) {
            self.put(block, &(operand << event::KIND_BITS | kind).to_le_bytes());
            self.put(block, &self.channel.clock.ticks().to_le_bytes());
            block.used.store(self.used as u32, Release);
        }
    }

    /// Adds to the payload of the next event.
    #[inline]
    pub fn payload(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(BLOCK_CAPACITY / 4) {
            if let Some(block) = self.room(4 + piece.len()) {
                self.put(block, &((piece.len() as u32) << event::KIND_BITS | event::PAYLOAD).to_le_bytes());
                if piece.len() <= SHORT_PAYLOAD {
                    // SAFETY: the pointer is a reference. Volatile keeps the reads from being joined.
                    piece
                        .iter()
                        .for_each(|byte| self.put(block, &[unsafe { std::ptr::read_volatile(byte) }]));
                } else {
                    self.put(block, piece);
                }
                block.used.store(self.used as u32, Release);
            }
        }
    }

    #[inline(always)]
    fn put(&mut self, block: &Block, bytes: &[u8]) {
        // SAFETY: `room` found space for these bytes, in a part that the collector does not read yet.
        unsafe {
            block.data.get().cast::<u8>().add(self.used).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        self.used += bytes.len();
    }

    #[inline(always)]
    fn room(&mut self, length: usize) -> Option<&'static Block> {
        self.block.filter(|_| self.used + length <= BLOCK_CAPACITY).or_else(|| self.next_block())
    }

    #[cold]
    fn next_block(&mut self) -> Option<&'static Block> {
        self.close();
        if !self.broken {
            self.block = self.channel.claim(&self.label);
            self.label.ordinal += 1;
            self.used = 0;
        }
        self.broken = self.block.is_none();
        if self.broken && self.channel.switch.recording.load(Relaxed) == self.label.recording {
            let _ = self.channel.switch.lost.fetch_update(Relaxed, Relaxed, |lost| lost.checked_add(1));
        }
        self.block
    }
}

#[cfg(unix)]
fn os_thread() -> u32 {
    const GETTID: i64 = 186;
    unsafe extern "C" {
        fn syscall(number: i64, ...) -> i64;
    }
    // SAFETY: the call has no arguments. Old C libraries lack a wrapper for it.
    unsafe { syscall(GETTID) as u32 }
}

#[cfg(windows)]
fn os_thread() -> u32 {
    unsafe extern "system" {
        safe fn GetCurrentThreadId() -> u32;
    }
    GetCurrentThreadId()
}
