//! What compiled code calls when a traced method is entered and left.
//!
//! The fast hooks are not C functions: they get their two arguments in registers of the JIT's choosing
//! and must preserve the method's arguments and result. The slow ones cost ten times as much.

use std::arch::naked_asm;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::methods::{Traced, is_exception_dispatch};
use super::thread::{Call, Locate, Thread};
use super::{AGENT, Agent};
use crate::clr::{FunctionId, Info};
use crate::protocol::{MethodKind, Outcome, SwitchWords};
use crate::values::{Frame, Plan, Registers, Slot};

static SWITCH: AtomicPtr<SwitchWords> = AtomicPtr::new(std::ptr::null_mut());

pub fn install(agent: &'static Agent, slow: bool) -> Option<()> {
    SWITCH.store(std::ptr::from_ref(&*agent.channel.switch).cast_mut(), Ordering::Release);
    agent.info.set_mapper(map)?;
    if slow {
        agent.info.set_slow_hooks([slow_enter, slow_leave::<false>, slow_leave::<true>])
    } else {
        agent.info.set_fast_hooks([enter_stub, leave_stub, tail_call_stub])
    }
}

/// Decides whether a method gets hooks, and what they are passed.
extern "system" fn map(function: FunctionId, _: usize, hook: &mut i32) -> usize {
    *hook = 0;
    let Some(agent) = AGENT.get().filter(|agent| agent.traces(function)) else { return function };
    agent.hold_gate(false);
    let origin =
        agent.info.function(function).and_then(|it| Some((agent.modules.metadata(it.module)?, it.token)));
    if origin.is_some_and(|(metadata, token)| is_exception_dispatch(metadata, token)) {
        return function;
    }
    *hook = 1;
    std::ptr::from_ref(agent.methods.get(agent, function, MethodKind::Managed)) as usize
}

/// Defines a hook that returns at once when recording is off, and else saves the [`Registers`] and calls
/// `$handler`. Only `r11`, which no hook has to preserve, is changed.
macro_rules! stub {
    ($name:ident, $handler:expr, $arguments:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "mov r11, [rip + {switch}]",
                "cmp dword ptr [r11], 0",
                "jne 2f",
                "ret",
                "2:",
                "push rbp",
                "mov rbp, rsp",
                "sub rsp, 224",
                "and rsp, -16",
                // The lowest 32 bytes are the callee's on Windows.
                "mov [rsp + 32], rdi",
                "mov [rsp + 40], rsi",
                "mov [rsp + 48], rdx",
                "mov [rsp + 56], rcx",
                "mov [rsp + 64], r8",
                "mov [rsp + 72], r9",
                "mov [rsp + 80], rax",
                "mov [rsp + 88], r10",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + 96 + 16 * \\n], xmm\\n",
                ".endr",
                $arguments,
                "call {handler}",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps xmm\\n, [rsp + 96 + 16 * \\n]",
                ".endr",
                "mov rdi, [rsp + 32]",
                "mov rsi, [rsp + 40]",
                "mov rdx, [rsp + 48]",
                "mov rcx, [rsp + 56]",
                "mov r8, [rsp + 64]",
                "mov r9, [rsp + 72]",
                "mov rax, [rsp + 80]",
                "mov r10, [rsp + 88]",
                "leave",
                "ret",
                switch = sym SWITCH,
                handler = sym $handler,
            )
        }
    };
}

#[cfg(unix)]
stub!(enter_stub, enter, "mov rdi, r14; mov rsi, r15; lea rdx, [rsp + 32]");
#[cfg(unix)]
stub!(leave_stub, leave, "lea rdx, [rsp + 32]");
#[cfg(unix)]
stub!(tail_call_stub, tail_call, "lea rdx, [rsp + 32]");
#[cfg(windows)]
stub!(enter_stub, enter, "lea r8, [rsp + 32]");
#[cfg(windows)]
stub!(leave_stub, leave, "lea r8, [rsp + 32]");
#[cfg(windows)]
stub!(tail_call_stub, tail_call, "lea r8, [rsp + 32]");

extern "C" fn enter(method: &'static Traced, caller_sp: usize, registers: &Registers) {
    Thread::with(|thread| thread.enter(Call { caller_sp, method }, Frame { registers, caller_sp }));
}

extern "C" fn leave(method: &'static Traced, caller_sp: usize, registers: &Registers) {
    Thread::with(|thread| {
        thread.leave(Call { caller_sp, method }, Outcome::Returned, Frame { registers, caller_sp })
    });
}

extern "C" fn tail_call(method: &'static Traced, caller_sp: usize, registers: &Registers) {
    Thread::with(|thread| {
        thread.leave(Call { caller_sp, method }, Outcome::TailCall, Frame { registers, caller_sp })
    });
}

/// Has the runtime say where the values are.
struct Asked {
    info: Info,
    function: FunctionId,
    hook: usize,
    arguments: Option<Vec<usize>>,
}

impl Locate for Asked {
    fn argument(&mut self, plan: &Plan, index: usize, _: &mut [u64; 2]) -> Option<usize> {
        if self.arguments.is_none() {
            self.arguments = self.info.argument_addresses(self.function, self.hook, plan.arguments.len());
        }
        self.arguments.as_ref()?.get(usize::from(plan.has_this) + index).copied()
    }

    fn result(&mut self, _: &Slot, _: &mut [u64; 2]) -> Option<usize> {
        self.info.result_address(self.function, self.hook).filter(|&address| address != 0)
    }
}

fn slow_call(thread: &Thread, method: usize, hook: usize) -> (Call, Asked) {
    // SAFETY: `method` is what the mapper gave. `hook` starts with the address of the runtime's record of
    // the frame, whose fifth word is the caller's stack pointer.
    let (method, caller_sp) =
        unsafe { (&*(method as *const Traced), *(*(hook as *const *const usize)).add(4)) };
    (
        Call { caller_sp, method },
        Asked { info: thread.agent.info, function: method.function, hook, arguments: None },
    )
}

extern "system" fn slow_enter(method: usize, hook: usize) {
    Thread::with(|thread| {
        let (call, values) = slow_call(thread, method, hook);
        thread.enter(call, values);
    });
}

extern "system" fn slow_leave<const TAIL_CALL: bool>(method: usize, hook: usize) {
    Thread::with(|thread| {
        let (call, values) = slow_call(thread, method, hook);
        thread.leave(call, if TAIL_CALL { Outcome::TailCall } else { Outcome::Returned }, values);
    });
}
