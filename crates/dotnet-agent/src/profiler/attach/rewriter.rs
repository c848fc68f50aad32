//! Chooses methods, has the runtime compile them with probes, and gives them their own code back.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::instrument::{self, Original};
use crate::clr::{FunctionControl, MethodKey, Module, ModuleId, Status, lock, monitor};
use crate::profiler::Agent;
use crate::profiler::methods::{Traced, describe};
use crate::protocol::{LeftAlone, MethodKind, Rewritten, Settings, file, file_name, publish};

pub const IDLE_MASK: u32 = monitor::REJIT | monitor::MODULE_LOADS | monitor::THREADS;

/// Holds only `DynamicMethod`s, which are never traced.
const DYNAMIC_METHODS: &str = "Anonymously Hosted DynamicMethods Assembly";

/// Neither lock is held during a request to the runtime, which calls back on any thread.
#[derive(Default)]
pub struct Rewriter {
    /// `None` between recordings.
    work: Mutex<Option<Work>>,
    /// From all recordings, since old frames keep their probes.
    traced: Mutex<HashMap<MethodKey, &'static Traced>>,
}

#[derive(Default)]
struct Work {
    chosen: HashSet<MethodKey>,
    /// Compiled anew only because they had inlined a chosen method.
    inliners: Vec<MethodKey>,
    seen_modules: HashSet<ModuleId>,
    report: Rewritten,
}

impl Rewriter {
    pub fn is_active(&self) -> bool {
        lock(&self.work).is_some()
    }

    fn with_work<T>(&self, job: impl FnOnce(&mut Work) -> T) -> Option<T> {
        lock(&self.work).as_mut().map(job)
    }

    pub fn begin(&self, agent: &Agent, settings: Settings) -> Result<(), String> {
        self.end(agent)?;
        let wants_values = settings.value_depth > 0;
        *lock(&agent.settings) = settings;
        // From here on a module that loads is rewritten at once, so none falls between the two ways.
        *lock(&self.work) = Some(Work::default());
        let modules = {
            // Unloading a module waits for this lock.
            let _types = lock(&agent.types);
            let ids = agent.info.loaded_modules().ok_or("the runtime does not list its modules")?;
            let modules: Vec<_> = ids.into_iter().filter_map(|id| agent.modules.get(id)).collect();
            // Probes will meet their types, and cannot ask for metadata themselves.
            for module in modules.iter().filter(|_| wants_values) {
                module.metadata();
            }
            modules
        };
        // Only a thread that has made such a request may load classes. This one changes nothing.
        const FIRST_METHOD: u32 = 0x0600_0001;
        agent.info.request_own_code(&[(agent.modules.core_library().0, FIRST_METHOD)]);

        agent
            .info
            .set_event_mask(IDLE_MASK | monitor::EXCEPTIONS)
            .ok_or("the runtime hides its exceptions")?;
        let chosen: Vec<_> = modules.iter().flat_map(|module| self.choose(agent, module)).collect();
        if !chosen.is_empty() && agent.info.request_new_code(&chosen).is_none() {
            self.end(agent)?;
            return Err("the runtime refused to compile methods anew".into());
        }
        self.publish(agent);
        Ok(())
    }

    pub fn end(&self, agent: &Agent) -> Result<(), String> {
        // A collector that was killed leaves it on.
        agent.channel.switch.recording.store(0, Relaxed);
        let Some(work) = lock(&self.work).take() else { return Ok(()) };
        agent.info.set_event_mask(IDLE_MASK);
        let methods: Vec<_> = work.chosen.into_iter().chain(work.inliners).collect();
        if !methods.is_empty() && agent.info.request_own_code(&methods).is_none() {
            return Err("the runtime refused to give the methods their own code back".into());
        }
        Ok(())
    }

    /// In a file, since the process may end before it is asked.
    fn publish(&self, agent: &Agent) {
        self.with_work(|work| publish(&agent.channel.common_path(file::REWRITTEN), &work.report.to_bytes()));
    }

    pub fn module_loaded(&self, agent: &Agent, module: &Module) {
        if !self.is_active() {
            return;
        }
        let chosen = self.choose(agent, module);
        if !chosen.is_empty() && agent.info.request_new_code(&chosen).is_none() {
            self.leave_alone(file_name(&module.path).into(), "the runtime refused to compile it anew");
        }
        self.publish(agent);
    }

    /// The methods of a module to ask new code for.
    fn choose(&self, agent: &Agent, module: &Module) -> Vec<MethodKey> {
        let settings = lock(&agent.settings).clone();
        if module.path == DYNAMIC_METHODS
            || !settings.modules.traces(&module.path, agent.modules.core_library().1)
        {
            return Vec::new();
        }
        let name = file_name(&module.path).into();
        if module.collectible || module.dynamic {
            self.leave_alone(name, "the runtime cannot replace the code of a collectible or dynamic module");
            return Vec::new();
        }
        if self.with_work(|work| work.seen_modules.insert(module.id)) != Some(true) {
            return Vec::new();
        }
        let Some(metadata) = module.metadata() else {
            self.leave_alone(name, "the runtime does not give out its metadata");
            return Vec::new();
        };
        let mut chosen: Vec<_> = metadata.methods().map(|token| (module.id, token)).collect();
        chosen.retain(|&key| {
            let method = || describe(agent, &key.into(), MethodKind::Managed).unwrap_or_default();
            let is_wanted = settings.methods.is_empty() || settings.methods.hit_name(&method());
            let Some(original) = is_wanted.then(|| Original::read(agent, key)).flatten() else {
                return false;
            };
            original.check(agent).map_err(|reason| self.leave_alone(method().full_name(), reason)).is_ok()
        });
        let noted = self.with_work(|work| {
            work.report.methods += chosen.len() as u64;
            work.chosen.extend(&chosen);
        });
        if noted.is_some() { chosen } else { Vec::new() }
    }

    /// Called on the thread that makes the first call after a request.
    pub fn supply_code(&self, agent: &Agent, key: MethodKey, control: FunctionControl) {
        let is_chosen = self.with_work(|work| {
            let is_chosen = work.chosen.contains(&key);
            work.inliners.extend((!is_chosen).then_some(key));
            is_chosen
        });
        if is_chosen != Some(true) {
            return;
        }
        let supplied = Original::read(agent, key).and_then(|original| {
            let method = describe(agent, &key.into(), MethodKind::Managed);
            let define = || Traced::new(agent, method, instrument::NO_FUNCTION, MethodKind::Managed);
            let traced = *lock(&self.traced).entry(key).or_insert_with(define);
            let with_values = lock(&agent.settings).value_depth > 0;
            let wrapped = original.with_probes(agent, traced, with_values)?;
            control.set_body(&wrapped.bytes, &wrapped.offsets)
        });
        if supplied.is_none() {
            self.leave_method_alone(agent, key, "the runtime did not take its new code");
        }
    }

    pub fn failed(&self, agent: &Agent, key: MethodKey, status: Status) {
        self.leave_method_alone(agent, key, &format!("the runtime refused it with error {status:#010X}"));
    }

    fn leave_method_alone(&self, agent: &Agent, key: MethodKey, reason: &str) {
        let method = describe(agent, &key.into(), MethodKind::Managed).unwrap_or_default();
        self.leave_alone(method.full_name(), reason);
        self.publish(agent);
    }

    fn leave_alone(&self, name: String, reason: &str) {
        self.with_work(|work| work.report.left_alone.push(LeftAlone { name, reason: reason.into() }));
    }
}
