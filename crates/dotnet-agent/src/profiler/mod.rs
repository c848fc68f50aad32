//! Turns the runtime's callbacks into events.
//!
//! A hook runs on the target's thread and holds up garbage collection, so nothing here may wait for a
//! collection while it holds a lock. Nothing is freed at shutdown: other threads still run hooks then.

mod callbacks;
mod channel;
mod exceptions;
mod hook_gate;
mod hooks;
mod methods;
mod statics;
mod stream;
mod thread;
mod threads;

use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, OnceLock};

pub use callbacks::get_class_object;

use crate::clr::{Info, Modules, monitor};
use crate::protocol::{CHANNEL_VARIABLE, SETTINGS_VARIABLE, SLOW_HOOKS_VARIABLE, Settings, Transitions};
use crate::values::Types;

static AGENT: OnceLock<Agent> = OnceLock::new();

struct Agent {
    info: Info,
    settings: Settings,
    channel: &'static channel::Channel,
    modules: &'static Modules,
    types: Mutex<Types>,
    methods: methods::Methods,
    threads: threads::Threads,
    gate: hook_gate::HookGate,
    /// Counts the times that objects may have moved.
    suspensions: AtomicU32,
    /// Counts the times that class ids may have been withdrawn.
    unloads: AtomicU32,
}

/// Joins the channel that the environment names. `None` leaves the process alone.
fn start(info: Info) -> Option<()> {
    let folder = std::env::var_os(CHANNEL_VARIABLE)?;
    let folder = Path::new(&folder);
    let settings = Settings::decode(&std::env::var(SETTINGS_VARIABLE).ok()?)?;
    let executable = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
    executable.to_lowercase().contains(&settings.target_process.to_lowercase()).then_some(())?;

    // Finding values in registers, and closing the gate, rest on internals that were checked on these.
    let version = info.core_version();
    let is_known = matches!(version, Some(8..=10));
    let slow_hooks = std::env::var_os(SLOW_HOOKS_VARIABLE).is_some_and(|value| !value.is_empty())
        || (settings.value_depth > 0 && !is_known);
    let mask = event_mask(&settings, slow_hooks, version.is_some());
    let gate = hook_gate::HookGate::new(info, mask, is_known && !slow_hooks);
    gate.apply()?;

    let channel = &*Box::leak(Box::new(channel::Channel::join(folder, executable).ok()?));
    let modules = &*Box::leak(Box::new(Modules::new(info, settings.modules.clone())));
    let agent = Agent {
        info,
        settings,
        channel,
        modules,
        types: Mutex::new(Types::new(modules, Box::new(|definition| channel.define_type(definition)))),
        methods: methods::Methods::default(),
        threads: threads::Threads::default(),
        gate,
        suspensions: AtomicU32::new(0),
        unloads: AtomicU32::new(0),
    };
    // A second runtime in the process would get ids mixed up with the first one's.
    AGENT.set(agent).ok()?;
    let agent = AGENT.get()?;
    hooks::install(agent, slow_hooks)?;
    if agent.settings.answers_questions && agent.settings.value_depth > 0 {
        std::thread::Builder::new().name("tracesift".into()).spawn(|| statics::serve(agent)).ok()?;
    }
    Some(())
}

fn event_mask(settings: &Settings, slow_hooks: bool, is_core: bool) -> u32 {
    use monitor::*;
    let optional = [
        (settings.value_depth > 0, CLASS_LOADS | SUSPENDS),
        (settings.transitions != Transitions::None, CODE_TRANSITIONS),
        (slow_hooks, ARGUMENTS_RESULT_AND_FRAME),
        (!is_core, DISABLE_NGEN_IMAGES),
    ];
    let always = MODULE_LOADS | JIT_COMPILATION | CACHE_SEARCHES | EXCEPTIONS | THREADS;
    optional.into_iter().filter(|(wanted, _)| *wanted).fold(always, |mask, (_, bits)| mask | bits)
}
