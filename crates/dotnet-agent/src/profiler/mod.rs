//! Turns the runtime's callbacks into events.
//!
//! A hook runs on the target's thread and holds up garbage collection, so nothing here may wait for a
//! collection while it holds a lock. Nothing is freed at shutdown: other threads still run hooks then.

mod attach;
mod callbacks;
mod channel;
mod exceptions;
mod hook_gate;
mod hooks;
mod launch;
mod methods;
mod questions;
mod statics;
mod stream;
mod thread;
mod threads;

use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, OnceLock};

pub use callbacks::get_class_object;

use crate::clr::{Info, Modules};
use crate::protocol::Settings;
use crate::values::Types;

static AGENT: OnceLock<Agent> = OnceLock::new();

struct Agent {
    info: Info,
    /// An attached agent gets new ones for each recording.
    settings: Mutex<Settings>,
    channel: &'static channel::Channel,
    modules: &'static Modules,
    types: Mutex<Types>,
    methods: methods::Methods,
    threads: threads::Threads,
    means: Means,
    /// Counts the times that objects may have moved.
    suspensions: AtomicU32,
    /// Counts the times that class ids may have been withdrawn.
    unloads: AtomicU32,
}

/// How the agent gets into the traced methods.
enum Means {
    Hooks(hook_gate::HookGate),
    Probes(attach::Rewriter),
}

impl Agent {
    fn join(info: Info, folder: &Path, settings: Settings, means: Means) -> Option<&'static Self> {
        let channel = &*Box::leak(Box::new(channel::Channel::join(folder, executable()).ok()?));
        let modules = &*Box::leak(Box::new(Modules::new(info, settings.modules.clone())));
        let agent = Self {
            info,
            settings: settings.into(),
            channel,
            modules,
            types: Types::new(modules, Box::new(|definition| channel.define_type(definition))).into(),
            methods: methods::Methods::default(),
            threads: threads::Threads::default(),
            means,
            suspensions: AtomicU32::new(0),
            unloads: AtomicU32::new(0),
        };
        // A second runtime in the process would get ids mixed up with the first one's.
        AGENT.set(agent).ok()?;
        AGENT.get()
    }

    fn hold_gate(&self, hold: bool) {
        if let Means::Hooks(gate) = &self.means {
            gate.hold(hold);
        }
    }

    fn rewriter(&self) -> Option<&attach::Rewriter> {
        match &self.means {
            Means::Probes(rewriter) => Some(rewriter),
            Means::Hooks(_) => None,
        }
    }
}

fn executable() -> String {
    std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned()
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Option<()> {
    std::thread::Builder::new().name("tracesift".into()).spawn(work).ok().map(drop)
}
