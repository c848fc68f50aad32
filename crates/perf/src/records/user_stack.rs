//! The user half of a sample's stack, from its registers and its copy of the stack.

use tracesift_trace::{Builder, StackId, ThreadId};
use tracesift_unwind::{Architecture, Capture, Piece, Registers, Unwinder};

use super::{Sample, UserRegisters};

/// How far a process is with starting a program.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Exec {
    /// The kernel maps the program. The user registers are still those of the one before.
    Loading,
    /// The last mapping, the vDSO, is there.
    Loaded,
    #[default]
    Done,
}

/// It is empty for a thread that has none just then: one of the kernel's own, or one
/// in the middle of an exec or an exit. `pieces` are what BPF has copied.
pub fn user_stack(
    unwinder: &mut Unwinder,
    builder: &mut Builder,
    (time_ns, thread): (u64, ThreadId),
    sample: &Sample,
    pieces: Option<&[Piece]>,
    in_kernel: bool,
    exec: &mut Exec,
) -> StackId {
    let Some(registers) = sample.registers.and_then(UserRegisters::for_unwinding) else {
        return StackId::EMPTY;
    };
    let address = registers.get(registers.architecture.stack_pointer()).unwrap_or_default();
    let copy = [Piece { address, bytes: sample.stack }];
    let pieces = pieces.unwrap_or(&copy);
    if in_kernel {
        let has_stack = pieces.first().is_some_and(|piece| !piece.bytes.is_empty());
        let process = builder.trace.threads[thread].process;
        let is_stale = match exec {
            Exec::Loading => true,
            Exec::Loaded => !has_stack || builder.mapping(time_ns, process, registers.pc).is_none(),
            Exec::Done => !has_stack && is_in_system_call(&registers),
        };
        if is_stale || registers.pc == 0 {
            return StackId::EMPTY;
        }
    }
    *exec = Exec::Done;
    unwinder.unwind(
        builder,
        time_ns,
        thread,
        &Capture { registers, pieces, frame_pointer_chain: sample.user_chain },
    )
}

/// A thread that made a call has just used its stack, so one that cannot be read is gone. After a page
/// fault it may only be untouched yet.
fn is_in_system_call(registers: &Registers) -> bool {
    /// `syscall` leaves its return address there.
    const RCX: u8 = 2;
    registers.architecture != Architecture::X86_64 || registers.get(RCX) == Some(registers.pc)
}
