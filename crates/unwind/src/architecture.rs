//! What differs between processors. Registers go by their DWARF numbers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    /// Also a 32-bit process on a 64-bit kernel.
    X86,
    Aarch64,
}

impl Architecture {
    pub const fn stack_pointer(self) -> u8 {
        match self {
            Self::X86_64 => 7,
            Self::X86 => 4,
            Self::Aarch64 => 31,
        }
    }

    pub const fn frame_pointer(self) -> u8 {
        match self {
            Self::X86_64 => 6,
            Self::X86 => 5,
            Self::Aarch64 => 29,
        }
    }

    /// The column of an unwind table that holds the return address.
    pub(crate) const fn return_address(self) -> u8 {
        match self {
            Self::X86_64 => 16,
            Self::X86 => 8,
            Self::Aarch64 => 30,
        }
    }

    pub(crate) const fn word_bytes(self) -> u8 {
        if matches!(self, Self::X86) { 4 } else { 8 }
    }

    /// A return address without the signature that pointer authentication puts in its top bits.
    pub(crate) const fn code_address(self, pointer: u64) -> u64 {
        if matches!(self, Self::Aarch64) { pointer & ((1 << 48) - 1) } else { pointer }
    }
}
