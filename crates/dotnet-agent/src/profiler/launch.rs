//! Traces a process from its start, with the runtime's hooks.

use std::path::Path;

use super::hook_gate::HookGate;
use super::{Agent, Means, executable, hooks, questions, spawn};
use crate::clr::{Info, monitor};
use crate::protocol::{CHANNEL_VARIABLE, SETTINGS_VARIABLE, SLOW_HOOKS_VARIABLE, Settings, Transitions};

/// Joins the channel that the environment names. `None` leaves the process alone.
pub fn start(info: Info) -> Option<()> {
    let folder = std::env::var_os(CHANNEL_VARIABLE)?;
    let settings = Settings::decode(&std::env::var(SETTINGS_VARIABLE).ok()?)?;
    executable().to_lowercase().contains(&settings.target_process.to_lowercase()).then_some(())?;

    // Finding values in registers, and closing the gate, rest on internals that were checked on these.
    let version = info.core_version();
    let is_known = matches!(version, Some(8..=10));
    let slow_hooks = std::env::var_os(SLOW_HOOKS_VARIABLE).is_some_and(|value| !value.is_empty())
        || (settings.value_depth > 0 && !is_known);
    let mask = event_mask(&settings, slow_hooks, version.is_some());
    let gate = HookGate::new(info, mask, is_known && !slow_hooks);
    gate.apply()?;

    let serves = settings.answers_questions && settings.value_depth > 0;
    let agent = Agent::join(info, Path::new(&folder), settings, Means::Hooks(gate))?;
    hooks::install(agent, slow_hooks)?;
    if serves { spawn(|| questions::serve(agent, std::thread::sleep)) } else { Some(()) }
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
