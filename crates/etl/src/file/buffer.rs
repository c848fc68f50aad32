//! The 72 bytes that start each buffer.

use crate::bytes::{Payload, at};

pub(super) const HEADER_LEN: usize = 72;
/// Four times the largest that Windows allows.
pub(super) const MAX_LEN: u32 = 64 << 20;

pub(super) const FLUSH_MARKER: u16 = 0x01;
pub(super) const PROCESSOR_INDEX: u16 = 0x20;
pub(super) const COMPRESSED: u16 = 0x40;
pub(super) const TYPE_HEADER: u16 = 4;
/// The state of a buffer that was written out. In the first buffer it also names XPRESS.
pub(super) const FLUSHED: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BufferHeader {
    /// The bytes on disk, these included.
    pub size: u32,
    pub saved_end: u32,
    pub time: u64,
    pub sequence: u64,
    pub cpu: u16,
    pub state: u32,
    /// Where the records end once they are expanded, from the start of the buffer.
    pub end: u32,
    pub flags: u16,
    pub kind: u16,
}

impl BufferHeader {
    pub fn parse(bytes: &[u8; HEADER_LEN]) -> Self {
        let flags = u16::from_le_bytes(at(bytes, 52));
        Self {
            size: u32::from_le_bytes(at(bytes, 0)),
            saved_end: u32::from_le_bytes(at(bytes, 4)),
            time: u64::from_le_bytes(at(bytes, 16)),
            sequence: u64::from_le_bytes(at(bytes, 24)),
            cpu: if flags & PROCESSOR_INDEX != 0 {
                u16::from_le_bytes(at(bytes, 40))
            } else {
                bytes[40].into()
            },
            state: u32::from_le_bytes(at(bytes, 44)),
            end: u32::from_le_bytes(at(bytes, 48)),
            flags,
            kind: u16::from_le_bytes(at(bytes, 54)),
        }
    }

    pub fn is_compressed(&self) -> bool {
        self.flags & COMPRESSED != 0
    }

    /// Whether the sizes agree with each other, and the records fit in `limit`.
    pub fn is_consistent(&self, limit: u32) -> bool {
        let least = HEADER_LEN as u32;
        let fits = if self.is_compressed() {
            self.size <= limit + limit / 4
        } else {
            self.end <= self.size && self.size <= limit
        };
        fits && self.size >= least && (least..=limit).contains(&self.end)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let current = if self.kind == TYPE_HEADER { 0 } else { self.end };
        let start =
            Payload::default().u32(self.size).u32(self.saved_end).u32(current).zeros(4).u64(self.time);
        let place = start.u64(self.sequence).zeros(8).u16(self.cpu).zeros(2);
        place.u32(self.state).u32(self.end).u16(self.flags).u16(self.kind).zeros(16).0
    }
}
