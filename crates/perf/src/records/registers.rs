//! The user-mode registers of a sample, from the kernel's numbers to DWARF's.

use tracesift_unwind::{Architecture, Registers};

/// The processors that share one numbering of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    X86,
    Aarch64,
    #[default]
    Other,
}

#[derive(Clone, Copy)]
pub struct UserRegisters<'a> {
    pub(super) family: Family,
    pub(super) wide: bool,
    /// Has a bit for each of the values.
    pub(super) mask: u64,
    pub(super) values: &'a [u64],
}

/// The instruction pointer gets a spare DWARF number.
const PC: u8 = 32;
/// The flags and the segments.
const NONE: u8 = u8::MAX;
const X86: [u8; 9] = [0, 3, 1, 2, 6, 7, 5, 4, PC];
const X86_64: [u8; 24] =
    [0, 3, 2, 1, 4, 5, 6, 7, PC, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13, 14, 15];

impl UserRegisters<'_> {
    /// `None` for a processor whose stacks cannot be unwound.
    #[inline]
    pub fn for_unwinding(self) -> Option<Registers> {
        let (architecture, number): (_, fn(usize) -> Option<u8>) = match (self.family, self.wide) {
            (Family::X86, true) => (Architecture::X86_64, |bit| X86_64.get(bit).copied()),
            (Family::X86, false) => (Architecture::X86, |bit| X86.get(bit).copied()),
            (Family::Aarch64, true) => (Architecture::Aarch64, |bit| Some(bit as u8)),
            // Arm's 32-bit tables are not read, so such a stack is only its instruction pointer.
            (Family::Aarch64, false) => {
                (Architecture::Aarch64, |bit| Some(PC).filter(|&pc| bit == usize::from(pc)))
            }
            (Family::Other, _) => return None,
        };
        let (mut registers, mut mask) = (Registers::new(architecture, 0), self.mask);
        for &value in self.values {
            if let Some(number @ ..=PC) = number(mask.trailing_zeros() as usize) {
                registers.set(number, value);
            }
            mask &= mask - 1;
        }
        registers.pc = registers.get(PC)?;
        Some(registers)
    }
}
