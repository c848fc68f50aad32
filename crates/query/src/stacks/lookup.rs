//! Finds functions and modules by what a user types.

use super::{FunctionId, Functions, ModuleId};
use crate::Error;
use crate::query::some_of;

impl Functions {
    /// The functions that `NAME` or `MODULE!NAME` means. The exact name comes first; then the name
    /// without its scope and parameters; then any one name that holds the text.
    pub fn find(&self, typed: &str) -> Result<Vec<FunctionId>, Error> {
        let typed = typed.trim();
        let scoped =
            typed.split_once('!').and_then(|(module, name)| Some((self.find_module(module).ok()?, name)));
        let name = scoped.as_ref().map_or(typed, |(_, name)| name);
        let in_scope =
            |&id: &FunctionId| scoped.as_ref().is_none_or(|(ids, _)| ids.contains(&self.module(id)));
        let lower = name.to_lowercase();
        let tests: [&dyn Fn(&str) -> bool; 4] = [
            &|candidate| candidate == name,
            &|candidate| is_short_for(name, candidate),
            &|candidate| is_short_for(&lower, &candidate.to_lowercase()),
            &|candidate| candidate.to_lowercase().contains(&lower),
        ];
        for test in tests {
            let found: Vec<FunctionId> =
                self.ids().filter(in_scope).filter(|&id| test(self.name(id))).collect();
            let mut names: Vec<&str> = found.iter().map(|&id| self.name(id)).collect();
            names.sort_unstable();
            names.dedup();
            match names.len() {
                0 => {}
                1 => return Ok(found),
                _ => {
                    return Err(Error::Ambiguous {
                        what: "function",
                        name: typed.into(),
                        choices: some_of(names, 8),
                    });
                }
            }
        }
        let advice = "`report --by function` lists those it has".into();
        Err(Error::Unknown { what: "function", name: typed.into(), advice })
    }

    /// The modules with this name, in any letter case, with or without its extensions.
    pub fn find_module(&self, typed: &str) -> Result<Vec<ModuleId>, Error> {
        let lower = typed.trim().to_lowercase();
        let is_named = |&id: &ModuleId| {
            let name = self.module_name(id).to_lowercase();
            name.strip_prefix(&lower).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let found: Vec<ModuleId> = self.module_ids().filter(is_named).collect();
        if found.is_empty() {
            let advice = "`report --by module` lists those it has".into();
            return Err(Error::Unknown { what: "module", name: typed.into(), advice });
        }
        Ok(found)
    }

    /// For each function, whether its name or its module's holds `text`, in any letter case.
    pub fn matching(&self, text: &str) -> Vec<bool> {
        let text = text.trim().to_lowercase();
        let holds = |name: &str| name.to_lowercase().contains(&text);
        let modules: Vec<bool> = self.module_ids().map(|id| holds(self.module_name(id))).collect();
        self.ids().map(|id| modules[self.module(id).0 as usize] || holds(self.name(id))).collect()
    }
}

/// Whether `full` is `short` with at most a scope before it and parameters after it.
fn is_short_for(short: &str, full: &str) -> bool {
    full.match_indices(short).any(|(at, _)| {
        let (before, after) = (&full[..at], &full[at + short.len()..]);
        let outside_brackets = before.matches(['<', '(']).count() == before.matches(['>', ')']).count();
        (before.is_empty() || before.ends_with([':', '.', ' ']) && outside_brackets)
            && (after.is_empty()
                || after.starts_with(['(', '<']) && after.ends_with([')', '>'])
                || after.ends_with(") const") && after.starts_with('('))
    })
}
