//! Adds the kernel half to a sample's stack.

use tracesift_trace::{Builder, Frame, Module, ModuleId, ModuleIdentity, ModuleKind, StackId};
use tracesift_unwind::Unwinder;

use crate::kernel::{procfs, settings};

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

fn kernel_module(has_addresses: bool) -> Module {
    let boot = settings::value("/proc/sys/kernel/random/boot_id").filter(|_| has_addresses);
    let identity = boot.map_or(ModuleIdentity::None, ModuleIdentity::Boot);
    Module { identity, ..Module::new(ModuleKind::LinuxKernel, b"[kernel]") }
}
