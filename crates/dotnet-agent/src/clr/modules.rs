//! The modules that are loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::*;
use crate::protocol::ModuleFilter;

pub struct Module {
    pub id: ModuleId,
    pub path: String,
    traced: bool,
    pub collectible: bool,
    pub dynamic: bool,
    info: Info,
    metadata: OnceLock<Metadata>,
}

impl Module {
    /// Fetched on first use, since that makes the runtime copy it. A fast hook cannot be the first user.
    pub fn metadata(&self) -> Option<Metadata> {
        if self.metadata.get().is_none() {
            let _ = self.metadata.set(self.info.metadata(self.id)?);
        }
        self.metadata.get().copied()
    }
}

pub struct Modules {
    pub info: Info,
    pub core_version: Option<u16>,
    filter: ModuleFilter,
    /// The first module to load.
    core_library: OnceLock<(ModuleId, String)>,
    loaded: Mutex<HashMap<ModuleId, Arc<Module>>>,
}

impl Modules {
    pub fn new(info: Info, filter: ModuleFilter) -> Self {
        Self {
            info,
            core_version: info.core_version(),
            filter,
            core_library: OnceLock::new(),
            loaded: Mutex::default(),
        }
    }

    pub fn get(&self, id: ModuleId) -> Option<Arc<Module>> {
        if let Some(module) = lock(&self.loaded).get(&id) {
            return Some(module.clone());
        }
        let (info, path) = (self.info, self.info.module_path(id)?);
        let traced = self.filter.traces(&path, &self.core_library.get_or_init(|| (id, path.clone())).1);
        let flags = info.module_image(id).map_or(0, |(_, flags)| flags);
        let module = Module {
            id,
            path,
            traced,
            collectible: flags & module_flag::COLLECTIBLE != 0,
            dynamic: flags & module_flag::DYNAMIC != 0,
            info,
            metadata: OnceLock::new(),
        };
        Some(lock(&self.loaded).entry(id).or_insert_with(|| Arc::new(module)).clone())
    }

    pub fn core_library(&self) -> (ModuleId, &str) {
        self.core_library.get().map_or((0, ""), |(id, path)| (*id, path))
    }

    pub fn metadata(&self, id: ModuleId) -> Option<Metadata> {
        self.get(id)?.metadata()
    }

    pub fn all(&self) -> Vec<Arc<Module>> {
        lock(&self.loaded).values().cloned().collect()
    }

    pub fn remove(&self, id: ModuleId) {
        lock(&self.loaded).remove(&id);
    }

    pub fn traces(&self, function: FunctionId) -> bool {
        self.info.function_module(function).and_then(|id| self.get(id)).is_some_and(|module| module.traced)
    }
}
