//! How a program hands a copy of a target's memory to the ring.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use super::assembler::Condition::Equal;
use super::assembler::Operation::Move32;
use super::assembler::Register::{R0, R1, R2, R3, R4, R5, R6, R7, R9, R10};
use super::assembler::{Assembler, Helper};
use super::syscall;

/// The most bytes in a piece.
pub const PAGE: i32 = 4096;

// The scratch memory of one CPU. A piece runs from LENGTH to the end of its data; what is before it is
// the program's own.
const LENGTH: i16 = 28;
pub const ADDRESS: i16 = 32;
pub const DATA: i16 = 40;

// The stack of a program's main function.
pub const CONTEXT: i16 = -8;
pub const SPARE: i16 = -24;

pub fn new_scratch() -> io::Result<OwnedFd> {
    syscall::create_map(syscall::PER_CPU_ARRAY, DATA as u32 + PAGE as u32, 1)
}

/// Puts the scratch memory in R7.
pub fn find_scratch(code: &mut Assembler, scratch: BorrowedFd, otherwise: &'static str) {
    code.set(R1, 0)
        .store(R10, SPARE, R1)
        .set_map(R1, scratch)
        .set_sum(R2, R10, SPARE)
        .call(Helper::MapLookup);
    code.jump_if(R0, Equal, 0, otherwise).set(R7, R0);
}

/// Writes the piece in R7, whose length is in R9, with the context in R6. R0 is zero if it had room.
pub fn write(code: &mut Assembler, output: BorrowedFd) {
    code.store32(R7, LENGTH, R9).set(R1, R6).set_map(R2, output).op(Move32, R3, -1);
    code.set_sum(R4, R7, LENGTH).set_sum(R5, R9, DATA - LENGTH).call(Helper::PerfEventOutput);
}
