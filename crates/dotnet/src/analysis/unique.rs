//! Keeps one call of each method: the one with the lowest number in any thread.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashSet;
use tracesift_trace::ProcessId;

use super::{Role, Selected};
use crate::store::MAX_DEFINITIONS;
use crate::{Call, Calls};

/// A thread's index and a call's number.
type Key = (usize, u64);

#[derive(Default)]
pub struct FirstCalls {
    /// By process, then method.
    chosen: Vec<Vec<Option<Key>>>,
    /// The calls that were chosen at some time, and their callers.
    kept: BTreeMap<Key, Kept>,
}

struct Kept {
    call: Call<'static>,
    arguments: Vec<u8>,
    result: Vec<u8>,
    caller: Option<Key>,
    level: u32,
}

impl FirstCalls {
    #[inline]
    pub fn offer(&mut self, thread: usize, process: ProcessId, call: &Call, callers: &[Call]) {
        let (process, method) = (process.0 as usize, (call.method as usize).min(MAX_DEFINITIONS));
        let known = self.chosen.get(process).and_then(|methods| *methods.get(method)?);
        if known.is_none_or(|(_, sequence)| call.sequence < sequence) {
            self.choose(thread, (process, method), call, callers);
        }
    }

    #[cold]
    fn choose(&mut self, thread: usize, (process, method): (usize, usize), call: &Call, callers: &[Call]) {
        self.chosen.resize(self.chosen.len().max(process + 1), Vec::new());
        let methods = &mut self.chosen[process];
        methods.resize(methods.len().max(method + 1), None);
        methods[method] = Some((thread, call.sequence));
        for level in (0..=callers.len()).rev() {
            let call = callers.get(level).unwrap_or(call);
            let kept = Kept {
                call: Call { arguments: &[], result: &[], ..*call },
                arguments: call.arguments.to_vec(),
                result: call.result.to_vec(),
                caller: level.checked_sub(1).map(|above| (thread, callers[above].sequence)),
                level: level as u32,
            };
            if self.kept.insert((thread, call.sequence), kept).is_some() {
                break;
            }
        }
    }

    pub fn show(
        self,
        calls: &Calls,
        as_tree: bool,
        mut show: impl FnMut(Selected) -> Result<()>,
    ) -> Result<()> {
        let method = |key: &Key| (calls.threads[key.0].process, self.kept[key].call.method);
        let mut chosen: Vec<Key> = self.chosen.iter().flatten().flatten().copied().collect();
        let matching: FxHashSet<_> = chosen.iter().map(method).collect();
        // Deepest first, so that a method which is already shown as a caller needs no call of its own.
        chosen.sort_by_key(|key| (std::cmp::Reverse(self.kept[key].level), *key));
        let (mut roles, mut covered) = (BTreeMap::new(), FxHashSet::default());
        for key in chosen {
            let mut next = Some(key).filter(|key| !covered.contains(&method(key)));
            while let Some(key) = next.filter(|key| !roles.contains_key(key)) {
                let stands_for_method = matching.contains(&method(&key)) && covered.insert(method(&key));
                roles.insert(key, if stands_for_method { Role::Match } else { Role::Context });
                next = self.kept[&key].caller.filter(|_| as_tree);
            }
        }
        roles.into_iter().try_for_each(|(key, role)| {
            let Kept { call, arguments, result, level, .. } = &self.kept[&key];
            let call = Call { arguments, result, ..*call };
            show(Selected { thread: &calls.threads[key.0], call: &call, level: *level, role })
        })
    }
}
