//! The classes that the runtime has loaded.
//!
//! A signature names a struct by a token, but only its loaded class tells its layout, and asking the
//! runtime for the class could load it, which a hook must not cause. So they are noted as they load.

use std::collections::{HashMap, HashSet};

use crate::clr::{ClassId, ModuleId, Modules, Token, is_definition};

/// Where a type is defined.
pub type Origin = (ModuleId, Token);

type Ask = Box<dyn Fn(Origin, Vec<ClassId>) -> Option<ClassId> + Send>;

#[derive(Default)]
pub struct Loaded {
    pub by_origin: HashMap<Origin, Vec<ClassId>>,
    all: HashSet<ClassId>,
    /// The classes that go when a collectible module is unloaded.
    dependents: HashMap<ModuleId, Vec<(Origin, ClassId)>>,
    references: HashMap<(ModuleId, Token), Origin>,
    any_collectible: bool,
    /// Stands in for the notes in an agent that came late.
    ask: Option<Ask>,
}

impl Loaded {
    pub fn module_loaded(&mut self, collectible: bool) {
        self.any_collectible |= collectible;
    }

    pub fn add(&mut self, modules: &Modules, class: ClassId) -> Option<()> {
        let info = modules.info.class(class)?;
        let origin = (info.module, info.token);
        self.all.insert(class).then(|| self.by_origin.entry(origin).or_default().push(class))?;
        let mut mentioned = if self.any_collectible { vec![class] } else { Vec::new() };
        while let Some(part) = mentioned.pop() {
            if let Some(array) = modules.info.array(part) {
                mentioned.push(array.element);
            } else if let Some(part) = modules.info.class(part) {
                if modules.get(part.module).is_some_and(|module| module.collectible) {
                    self.dependents.entry(part.module).or_default().push((origin, class));
                }
                mentioned.extend(part.arguments);
            }
        }
        Some(())
    }

    pub fn remove_module(&mut self, module: ModuleId) {
        for (origin, class) in self.dependents.remove(&module).unwrap_or_default() {
            self.all.remove(&class);
            self.by_origin.entry(origin).or_default().retain(|&other| other != class);
        }
        self.by_origin.retain(|_, classes| !classes.is_empty());
        self.references.clear();
    }

    pub fn ask_with(&mut self, ask: Ask) {
        self.ask = Some(ask);
    }

    pub fn can_ask(&self) -> bool {
        self.ask.is_some()
    }

    pub fn ask(&self, origin: Origin, arguments: Vec<ClassId>) -> Option<ClassId> {
        self.ask.as_ref()?(origin, arguments)
    }

    /// The loaded types of a name, in all modules.
    pub fn find(&self, modules: &Modules, path: &[String]) -> Vec<Origin> {
        let defined = |module: ModuleId| Some((module, modules.metadata(module)?.find_type(path)?));
        let origins = modules.all().into_iter().filter_map(|module| defined(module.id));
        origins.filter(|origin| self.can_ask() || self.by_origin.contains_key(origin)).collect()
    }

    /// The types that a token in `module` can mean. There are several only if loaded assemblies share a name.
    pub fn resolve(&mut self, modules: &Modules, module: ModuleId, token: Token) -> Vec<Origin> {
        if is_definition(token) {
            return vec![(module, token)];
        }
        if let Some(&origin) = self.references.get(&(module, token)) {
            return vec![origin];
        }
        let path = modules.metadata(module).and_then(|metadata| metadata.type_path(token));
        let mut found = path.map_or_else(Vec::new, |path| self.find(modules, &path));
        // Libraries carry private copies of each other's types.
        let is_public = |&(module, token): &Origin| {
            modules
                .metadata(module)
                .and_then(|metadata| metadata.type_traits(token))
                .is_some_and(|traits| traits.0)
        };
        if found.iter().any(is_public) {
            found.retain(is_public);
        }
        if let [origin] = found[..] {
            self.references.insert((module, token), origin);
        }
        found
    }
}
