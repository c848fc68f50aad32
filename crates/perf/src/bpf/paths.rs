//! The program that copies the paths which a system call is given. The kernel records only their
//! addresses, or in newer versions their first 63 bytes.

use std::os::fd::BorrowedFd;

use super::assembler::Condition::Above;
use super::assembler::Operation::Xor;
use super::assembler::Register::{R0, R1, R2, R3, R6, R7, R9, R10};
use super::assembler::{Assembler, Helper};
use super::mark::Mark;
use super::piece::{self, ADDRESS, CONTEXT, DATA, PAGE};

/// `offsets` are those of the pointers in the tracepoint's record. No call has more than two.
pub fn assemble(mark: Option<&Mark>, scratch: BorrowedFd, output: BorrowedFd, offsets: &[usize]) -> Vec<u64> {
    let mut code = Assembler::default();
    code.store(R10, CONTEXT, R1);
    mark.inspect(|mark| mark.check(&mut code, "done"));
    piece::find_scratch(&mut code, scratch, "done");
    code.load(R6, R10, CONTEXT);
    for (&offset, after) in offsets.iter().zip(["after_first", "after_second"]) {
        code.load(R3, R6, offset as i16).set(R1, R3).op(Xor, R1, -1).store(R7, ADDRESS, R1);
        code.set_sum(R1, R7, DATA).set(R2, PAGE).call(Helper::ProbeReadUserText);
        code.set(R9, R0).jump_if(R9, Above, PAGE, after);
        piece::write(&mut code, output);
        code.label(after);
    }
    // Zero would hide the call from everyone who traces it.
    code.label("done").exit(1);
    code.finish()
}
