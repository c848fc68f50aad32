//! The COM objects that the runtime calls: a class factory, and `ICorProfilerCallback4`.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use super::thread::{Call, Thread};
use super::{AGENT, Agent, attach, launch};
use crate::clr::*;
use crate::protocol::{MethodKind, Outcome, Refusal, Transitions};

const NO_INTERFACE: Status = 0x8000_4002_u32 as Status;
/// Declines to profile, without an entry in the system's event log.
const CANCEL_ACTIVATION: Status = 0x8013_1375_u32 as Status;

const CLASS_FACTORY: Guid = Guid::new(0x00000001_0000_0000_c000_000000000046);
const UNKNOWN: Guid = Guid::new(0x00000000_0000_0000_c000_000000000046);
const CALLBACKS: [Guid; 4] = [
    Guid::new(0x176fbed1_a55c_4796_98ca_a9da0ef883e7),
    Guid::new(0x8a8cc829_ccf2_49fe_bbae_0f022228071a),
    Guid::new(0x4fd2ed52_7731_4b8d_9469_03d2cc3086c5),
    Guid::new(0x7b63b2e3_107d_4d48_b2f6_f61e229470d2),
];

/// Makes an object that lives for ever, from its number of slots and those that do something.
macro_rules! object {
    ($slots:literal; $($slot:literal => $method:expr,)*) => {
        LazyLock::new(|| {
            let mut table = [ignore as *const () as usize; $slots];
            $(table[$slot] = $method as *const () as usize;)*
            Interface(Box::leak(Box::new(Box::leak(Box::new(table)).as_ptr())))
        })
    };
}

static FACTORY: LazyLock<Interface> = object! { 5;
    0 => query_factory,
    3 => create_instance,
};

static PROFILER: LazyLock<Interface> = object! { 89;
    0 => query_profiler,
    3 => initialize,
    14 => module_load_finished,
    15 => module_unload_started,
    16 => module_unload_started,
    19 => class_load_finished,
    23 => compilation_started,
    24 => compilation_finished,
    25 => precompiled_code_sought,
    28 => inlining,
    30 => thread_destroyed,
    31 => thread_assigned,
    40 => unmanaged_to_managed,
    41 => managed_to_unmanaged,
    43 => suspend_finished,
    54 => exception_thrown,
    57 => filter_enter,
    58 => filter_leave,
    62 => unwind_function_enter,
    63 => unwind_function_leave,
    64 => finally_enter,
    65 => finally_leave,
    66 => catcher_enter,
    67 => catcher_leave,
    72 => thread_name_changed,
    80 => initialize_for_attach,
    84 => new_code_wanted,
    86 => new_code_failed,
};

/// Stands for any method: on x86-64 the caller removes the arguments.
extern "system" fn ignore() -> Status {
    OK
}

/// The library's entry point.
#[cfg_attr(shared_library, unsafe(export_name = "DllGetClassObject"))]
pub extern "system" fn get_class_object(_class: usize, _interface: usize, result: &mut usize) -> i32 {
    *result = FACTORY.0 as usize;
    OK
}

fn offer(this: Interface, supported: bool, result: &mut Interface) -> Status {
    *result = if supported { this } else { Interface::NULL };
    if supported { OK } else { NO_INTERFACE }
}

extern "system" fn query_factory(this: Interface, id: &Guid, result: &mut Interface) -> Status {
    offer(this, [UNKNOWN, CLASS_FACTORY].contains(id), result)
}

extern "system" fn query_profiler(this: Interface, id: &Guid, result: &mut Interface) -> Status {
    offer(this, *id == UNKNOWN || CALLBACKS.contains(id), result)
}

extern "system" fn create_instance(_: Interface, _outer: usize, id: &Guid, result: &mut Interface) -> Status {
    query_profiler(*PROFILER, id, result)
}

extern "system" fn initialize(_: Interface, info: Interface) -> Status {
    Info::new(info).and_then(launch::start).map_or(CANCEL_ACTIVATION, |()| OK)
}

/// The data is the path of the channel.
extern "system" fn initialize_for_attach(
    _: Interface,
    info: Interface,
    data: *const u8,
    size: u32,
) -> Status {
    // SAFETY: the runtime passes that many bytes.
    let folder = String::from_utf8_lossy(unsafe { items(data, size) });
    let info = Info::new(info).ok_or(Refusal::OldRuntime);
    info.and_then(|info| attach::start(info, (*folder).as_ref()))
        .map_or_else(|refusal| refusal as Status, |()| OK)
}

extern "system" fn new_code_wanted(
    _: Interface,
    module: ModuleId,
    token: Token,
    control: FunctionControl,
) -> Status {
    with_agent(|agent| agent.rewriter().map(|rewriter| rewriter.supply_code(agent, (module, token), control)))
}

extern "system" fn new_code_failed(
    _: Interface,
    module: ModuleId,
    token: Token,
    _: FunctionId,
    status: Status,
) -> Status {
    with_agent(|agent| agent.rewriter().map(|rewriter| rewriter.failed(agent, (module, token), status)))
}

fn with_agent<T>(work: impl FnOnce(&'static Agent) -> T) -> Status {
    AGENT.get().map(work);
    OK
}

fn with_thread(work: impl FnOnce(&mut Thread)) -> Status {
    Thread::with(work);
    OK
}

extern "system" fn module_load_finished(_: Interface, module: ModuleId, status: Status) -> Status {
    with_agent(|agent| {
        let module = (status >= 0).then(|| agent.modules.get(module))??;
        lock(&agent.types).loaded.module_loaded(module.collectible);
        // Hooks will meet its types, and cannot ask for metadata themselves.
        let wants_values = lock(&agent.settings).value_depth > 0;
        wants_values.then(|| module.metadata());
        agent.rewriter().map(|rewriter| rewriter.module_loaded(agent, &module))
    })
}

extern "system" fn module_unload_started(_: Interface, module: ModuleId) -> Status {
    with_agent(|agent| {
        let mut types = lock(&agent.types);
        types.module_unloads(module);
        agent.modules.remove(module);
        agent.methods.forget();
        agent.unloads.fetch_add(1, Relaxed)
    })
}

extern "system" fn class_load_finished(_: Interface, class: ClassId, status: Status) -> Status {
    with_agent(|agent| (status >= 0).then(|| lock(&agent.types).loaded.add(agent.modules, class)))
}

extern "system" fn compilation_started(_: Interface, function: FunctionId) -> Status {
    with_agent(|agent| agent.traces(function).then(|| agent.hold_gate(true)))
}

extern "system" fn compilation_finished(_: Interface, function: FunctionId) -> Status {
    with_agent(|agent| agent.traces(function).then(|| agent.hold_gate(false)))
}

/// Precompiled code has no hooks, and may have inlined any method of its module.
extern "system" fn precompiled_code_sought(_: Interface, function: FunctionId, allow: &mut i32) -> Status {
    with_agent(|agent| *allow = i32::from(!agent.modules.traces(function)))
}

/// An inlined call has no hooks.
extern "system" fn inlining(
    _: Interface,
    _caller: FunctionId,
    callee: FunctionId,
    allow: &mut i32,
) -> Status {
    with_agent(|agent| *allow = i32::from(!agent.traces(callee)))
}

extern "system" fn thread_assigned(_: Interface, thread: ThreadId, os_thread: u32) -> Status {
    with_agent(|agent| agent.threads.assigned(thread, os_thread))
}

extern "system" fn thread_destroyed(_: Interface, thread: ThreadId) -> Status {
    with_agent(|agent| agent.threads.destroyed(thread))
}

extern "system" fn thread_name_changed(
    _: Interface,
    thread: ThreadId,
    length: u32,
    name: *const u16,
) -> Status {
    // SAFETY: the runtime passes that many characters.
    let name = unsafe { items(name, length) };
    with_agent(|agent| {
        agent.channel.name_thread(agent.threads.number(Some(thread)), String::from_utf16_lossy(name))
    })
}

extern "system" fn suspend_finished(_: Interface) -> Status {
    with_agent(|agent| agent.suspensions.fetch_add(1, Relaxed))
}

const BECAUSE_OF_CALL: u32 = 0;

extern "system" fn managed_to_unmanaged(_: Interface, function: FunctionId, reason: u32) -> Status {
    let kind = if reason == BECAUSE_OF_CALL {
        MethodKind::ManagedToUnmanaged
    } else {
        MethodKind::UnmanagedToManaged
    };
    with_thread(|thread| transition(thread, function, kind, reason))
}

extern "system" fn unmanaged_to_managed(_: Interface, function: FunctionId, reason: u32) -> Status {
    let kind = if reason == BECAUSE_OF_CALL {
        MethodKind::UnmanagedToManaged
    } else {
        MethodKind::ManagedToUnmanaged
    };
    with_thread(|thread| transition(thread, function, kind, reason))
}

fn transition(thread: &mut Thread, function: FunctionId, kind: MethodKind, reason: u32) {
    let agent = thread.agent;
    if !agent.traces(function) && lock(&agent.settings).transitions != Transitions::All {
        return;
    }
    if reason == BECAUSE_OF_CALL {
        let method = agent.methods.get(agent, function, kind);
        thread.push(Call { caller_sp: &raw const method as usize, method });
    } else if thread.calls.last().is_some_and(|top| top.method.kind == kind) {
        thread.pop(Outcome::Returned);
    }
}

extern "system" fn exception_thrown(_: Interface, object: usize) -> Status {
    // SAFETY: the runtime passes the exception, and holds up collections during this callback.
    with_thread(|thread| unsafe { thread.thrown(object) })
}

extern "system" fn filter_enter(_: Interface) -> Status {
    with_thread(Thread::filter_entered)
}

extern "system" fn filter_leave(_: Interface) -> Status {
    with_thread(Thread::filter_left)
}

extern "system" fn unwind_function_enter(_: Interface, function: FunctionId) -> Status {
    with_thread(|thread| thread.unwind_entered(function))
}

extern "system" fn unwind_function_leave(_: Interface) -> Status {
    with_thread(Thread::unwind_left)
}

extern "system" fn finally_enter(_: Interface, function: FunctionId) -> Status {
    with_thread(|thread| thread.finally_entered(function))
}

extern "system" fn finally_leave(_: Interface) -> Status {
    with_thread(Thread::finally_left)
}

extern "system" fn catcher_enter(_: Interface, function: FunctionId) -> Status {
    with_thread(|thread| thread.catch_entered(function))
}

extern "system" fn catcher_leave(_: Interface) -> Status {
    with_thread(Thread::catch_left)
}
