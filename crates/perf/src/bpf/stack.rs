//! The program that copies a sampled thread's stack.
//!
//! It must know where the stack ends, or it would copy whatever lies above. A main thread's ends where
//! the kernel put the arguments. Any other thread's ends at its thread pointer, since C libraries put
//! the thread's control block on top of its stack. Of any other stack, such as a coroutine's, it copies
//! what the kernel would.

use std::os::fd::BorrowedFd;

use super::KERNEL_COPY_BYTES;
use super::assembler::Condition::{Above, AtLeast, AtMost, Equal, Unequal};
use super::assembler::Operation::{Add, And, Subtract};
use super::assembler::Register::{R0, R1, R2, R3, R4, R6, R7, R8, R9, R10};
use super::assembler::{Assembler, Helper};
use super::btf::Types;
use super::mark::Mark;
use super::piece::{self, ADDRESS, CONTEXT, DATA, PAGE, SPARE};

/// Reading a page that was never touched costs a fault, so only this many are skipped in one stack.
const MOST_GAPS: i32 = 64;

// In the scratch memory.
const TOP: i16 = 0;
const GAPS_LEFT: i16 = 8;
const KEEP_SAMPLE: i16 = 16;

// On the main function's stack.
const SCRATCH: i16 = -16;

/// The offsets of the kernel's fields that the program reads.
pub struct KernelLayout {
    task_memory: i16,
    task_thread_pointer: i16,
    memory_stack_start: i16,
}

const IS_ARM: bool = cfg!(target_arch = "aarch64");
/// The offset of `sp` in `struct pt_regs`, which is part of the kernel's ABI.
const STACK_POINTER: i16 = if IS_ARM { 31 * 8 } else { 19 * 8 };

impl KernelLayout {
    pub fn read(types: &Types) -> Option<Self> {
        let thread_pointer: &[&str] =
            if IS_ARM { &["thread", "uw", "tp_value"] } else { &["thread", "fsbase"] };
        Some(Self {
            task_memory: types.offset("task_struct", &["mm"])?,
            task_thread_pointer: types.offset("task_struct", thread_pointer)?,
            memory_stack_start: types.offset("mm_struct", &["start_stack"])?,
        })
    }
}

/// Returns the instructions, and the position of the second function among them.
pub fn assemble(
    layout: &KernelLayout,
    mark: Option<&Mark>,
    scratch: BorrowedFd,
    output: BorrowedFd,
    most_bytes: u32,
) -> (Vec<u64>, usize) {
    let mut code = Assembler::default();
    code.store(R10, CONTEXT, R1);
    mark.inspect(|mark| mark.check(&mut code, "foreign"));
    find_stack(&mut code, layout, scratch, most_bytes as i32);
    if mark.is_some() {
        code.label("foreign").exit(0);
    }
    copy_page(&mut code, output);
    let callback = code.position("copy_page");
    (code.finish(), callback)
}

/// Has the task in R6, the scratch memory in R7, the stack pointer in R8 and the top in R9. It returns
/// whether the kernel should write the sample.
fn find_stack(code: &mut Assembler, layout: &KernelLayout, scratch: BorrowedFd, most_bytes: i32) {
    piece::find_scratch(code, scratch, "no_stack");
    code.store(R10, SCRATCH, R7);
    code.call(Helper::CurrentTask).set(R6, R0);
    code.set(R1, R6).call(Helper::TaskRegisters).load(R8, R0, STACK_POINTER);
    code.set(R1, MOST_GAPS).store(R7, GAPS_LEFT, R1);

    code.load(R1, R6, layout.task_memory).jump_if(R1, Equal, 0, "no_stack");
    code.load(R9, R1, layout.memory_stack_start).op(Add, R9, 8);
    code.set(R1, R9).op(Subtract, R1, R8).jump_if(R1, AtMost, most_bytes, "copy");

    code.load(R9, R6, layout.task_thread_pointer);
    code.set(R1, R9).op(Subtract, R1, R8);
    if IS_ARM {
        code.jump_if(R1, AtMost, most_bytes, "copy");
    } else {
        // A control block points at itself. Go keeps something else in that register.
        code.jump_if(R1, Above, most_bytes, "unknown_top");
        code.set_sum(R1, R10, SPARE).set(R2, 8).set(R3, R9).call(Helper::ProbeReadUser);
        code.load(R1, R10, SPARE).jump_if(R1, Equal, R9, "copy");
    }
    // One gap, for a stack that is growing into a new page just now.
    code.label("unknown_top").set(R9, R8).op(Add, R9, KERNEL_COPY_BYTES as i32);
    code.set(R1, 1).store(R7, GAPS_LEFT, R1);

    code.label("copy").store(R7, ADDRESS, R8).store(R7, TOP, R9).set(R1, 1).store(R7, KEEP_SAMPLE, R1);
    code.set(R1, most_bytes / PAGE + 2).set_function(R2, "copy_page").set_sum(R3, R10, SCRATCH).set(R4, 0);
    code.call(Helper::Loop).load(R1, R7, KEEP_SAMPLE).exit(R1);
    code.label("no_stack").exit(1);
}

/// Writes the stack from ADDRESS to the end of its page, or to the top. Has the sample's context in R6,
/// the scratch memory in R7, the address in R8 and the length in R9. It returns whether to stop.
fn copy_page(code: &mut Assembler, output: BorrowedFd) {
    code.label("copy_page").load(R6, R2, CONTEXT - SCRATCH).load(R7, R2, 0);
    code.load(R8, R7, ADDRESS).load(R2, R7, TOP).jump_if(R8, AtLeast, R2, "stop");
    code.set(R1, R8).op(And, R1, PAGE - 1).set(R9, PAGE).op(Subtract, R9, R1);
    code.op(Subtract, R2, R8).jump_if(R2, AtLeast, R9, "read").set(R9, R2);
    // Never taken, but older verifiers need the bound.
    code.label("read").jump_if(R9, Above, PAGE, "stop");
    code.set_sum(R1, R7, DATA)
        .set(R2, R9)
        .set(R3, R8)
        .call(Helper::ProbeReadUser)
        .jump_if(R0, Equal, 0, "write");
    code.load(R1, R7, GAPS_LEFT).jump_if(R1, Equal, 0, "stop").op(Subtract, R1, 1).store(R7, GAPS_LEFT, R1);
    code.op(Add, R8, R9).store(R7, ADDRESS, R8).exit(0);

    piece::write(code.label("write"), output);
    code.jump_if(R0, Unequal, 0, "ring_full");
    code.op(Add, R8, R9).store(R7, ADDRESS, R8).exit(0);
    // The kernel has counted this piece as lost, which stands for the sample.
    code.label("ring_full").set(R1, 0).store(R7, KEEP_SAMPLE, R1);
    code.label("stop").exit(1);
}
