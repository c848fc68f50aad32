//! Joins the user half and the kernel half of a sample's stack.

use tracesift_trace::{Builder, Frame, Module, ModuleId, ModuleIdentity, ModuleKind, StackId, ThreadId};
use tracesift_unwind::{Architecture, Capture, Piece, Registers, Unwinder};

use crate::kernel::record::Sample;
use crate::kernel::{procfs, settings};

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

pub struct Stacks {
    pub unwinder: Unwinder,
    /// Where the kernel's code starts, if this user may know.
    kernel_text: Option<u64>,
    kernel: Option<ModuleId>,
}

impl Stacks {
    pub fn new(kernel_text: Option<u64>) -> Self {
        let unwinder = Unwinder::new(|pid, address, out| procfs::read_memory(pid, address, out) == out.len());
        Self { unwinder, kernel_text, kernel: None }
    }

    /// The user half. It is empty for a thread that has none just then: one of the kernel's own, or one
    /// in the middle of an exec or an exit. `pieces` are what BPF has copied.
    pub fn user(
        &mut self,
        builder: &mut Builder,
        (time_ns, thread): (u64, ThreadId),
        sample: &Sample,
        pieces: Option<&[Piece]>,
        in_kernel: bool,
        exec: &mut Exec,
    ) -> StackId {
        let Some(registers) = sample.registers.map(|registers| registers.for_unwinding()) else {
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
        self.unwinder.unwind(
            builder,
            time_ns,
            thread,
            &Capture { registers, pieces, frame_pointer_chain: sample.user_chain },
        )
    }

    /// The stack that goes on from `user` through the kernel's frames, which come innermost first.
    pub fn with_kernel(&mut self, builder: &mut Builder, user: StackId, chain: &[u64]) -> StackId {
        if chain.is_empty() {
            return user;
        }
        let module =
            *self.kernel.get_or_insert_with(|| builder.module(kernel_module(self.kernel_text.is_some())));
        let trace = &mut builder.trace;
        let Some(text) = self.kernel_text else {
            // The addresses would give away where the kernel lies, and could never be named.
            let frame = trace.frames.intern(Frame { module, address: 0 });
            if trace.symbols.of(frame).is_empty() {
                let function = trace.function(module, "[kernel]");
                trace.symbols.set(
                    frame,
                    [tracesift_trace::Location { function, file: tracesift_trace::StringId::EMPTY, line: 0 }],
                );
            }
            return trace.stacks.child(user, frame);
        };
        chain.iter().enumerate().rfold(user, |stack, (depth, &address)| {
            let address = address.wrapping_sub(text).wrapping_sub(u64::from(depth > 0));
            let frame = trace.frames.intern(Frame { module, address });
            trace.stacks.child(stack, frame)
        })
    }
}

/// A thread that made a call has just used its stack, so one that cannot be read is gone. After a page
/// fault it may only be untouched yet.
fn is_in_system_call(registers: &Registers) -> bool {
    /// `syscall` leaves its return address there.
    const RCX: u8 = 2;
    registers.architecture != Architecture::X86_64 || registers.get(RCX) == Some(registers.pc)
}

fn kernel_module(has_addresses: bool) -> Module {
    let boot = settings::value("/proc/sys/kernel/random/boot_id").filter(|_| has_addresses);
    let identity = boot.map_or(ModuleIdentity::None, ModuleIdentity::Boot);
    Module { identity, ..Module::new(ModuleKind::LinuxKernel, b"[kernel]") }
}
