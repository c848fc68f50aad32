//! What a source hands over for one sample.

use crate::Architecture;

pub(crate) const REGISTER_COUNT: usize = 33;

/// The user-mode registers of a thread.
#[derive(Clone, Debug)]
pub struct Registers {
    pub architecture: Architecture,
    pub pc: u64,
    values: [u64; REGISTER_COUNT],
    known: u64,
}

impl Registers {
    pub fn new(architecture: Architecture, pc: u64) -> Self {
        Self { architecture, pc, values: [0; REGISTER_COUNT], known: 0 }
    }

    /// Sets a register by its DWARF number, which is below 33.
    #[inline]
    pub fn set(&mut self, register: u8, value: u64) {
        self.values[usize::from(register)] = value;
        self.known |= 1 << register;
    }

    #[inline]
    pub fn get(&self, register: u8) -> Option<u64> {
        self.values.get(usize::from(register)).filter(|_| self.known & (1 << register) != 0).copied()
    }

    #[inline]
    pub(crate) fn forget(&mut self, register: u8) {
        self.known &= !(1 << register);
    }
}

/// A copy of some stack memory.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}

pub struct Capture<'a> {
    pub registers: Registers,
    /// In the order of their addresses. There may be gaps, but never inside an aligned word.
    pub pieces: &'a [Piece<'a>],
    /// Ready-made frames: the instruction pointer, then the return addresses that the source found by
    /// following frame pointers. They are used, once checked, where the pieces run out.
    pub frame_pointer_chain: &'a [u64],
}

/// Reads words from the pieces.
pub(crate) struct Memory<'a> {
    pieces: &'a [Piece<'a>],
    /// The piece of the last read, where the next one nearly always lies.
    recent: Piece<'a>,
    word_bytes: u8,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(capture: &Capture<'a>) -> Self {
        let recent = capture.pieces.first().copied().unwrap_or(Piece { address: 0, bytes: &[] });
        Self { pieces: capture.pieces, recent, word_bytes: capture.registers.architecture.word_bytes() }
    }

    #[inline]
    pub(crate) fn word(&mut self, address: u64) -> Option<u64> {
        self.word_in_recent(address).or_else(|| {
            let after = self.pieces.partition_point(|piece| piece.address <= address);
            self.recent = self.pieces[after.checked_sub(1)?];
            self.word_in_recent(address)
        })
    }

    #[inline]
    fn word_in_recent(&self, address: u64) -> Option<u64> {
        let bytes =
            self.recent.bytes.get(usize::try_from(address.wrapping_sub(self.recent.address)).ok()?..)?;
        match self.word_bytes {
            8 => Some(u64::from_le_bytes(*bytes.first_chunk()?)),
            _ => Some(u32::from_le_bytes(*bytes.first_chunk()?).into()),
        }
    }
}
