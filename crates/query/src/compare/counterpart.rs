//! What a query on one trace means on another.

use tracesift_trace::{Thread, Trace};

use crate::{Engine, FunctionId, Query, Selection, Shape};

impl Engine {
    /// Another trace's query in terms of this one: the same times, and the threads, weight and functions
    /// of the same names. `None` if this trace lacks the weight or the focused function.
    pub fn counterpart(&self, other: &Engine, query: &Query) -> Option<Query> {
        fn names<'a>(trace: &'a Trace, thread: &'a Thread) -> (&'a str, &'a str, bool) {
            let process = &trace.processes[thread.process];
            (&process.name, &thread.name, process.pid == 0)
        }
        let weight = self.find_weight(&other.weight_choice(query.selection.weight)?.name).ok()?.weight;
        let threads = query.selection.threads.as_ref().map(|chosen| {
            let chosen: rustc_hash::FxHashSet<_> =
                chosen.iter().map(|&id| names(other.trace(), &other.trace().threads[id])).collect();
            self.trace()
                .threads
                .iter()
                .filter(|(_, thread)| chosen.contains(&names(self.trace(), thread)))
                .map(|(id, _)| id)
                .collect()
        });
        let (own, theirs) = (self.functions(), other.functions());
        let functions = |ids: &[FunctionId]| {
            own.ids().filter(|&id| ids.iter().any(|&their| theirs.name(their) == own.name(id))).collect()
        };
        let is_hidden = |&id: &_| {
            query.shape.hidden_modules.iter().any(|&their| theirs.module_name(their) == own.module_name(id))
        };
        let shape = Shape {
            focus: functions(&query.shape.focus),
            hidden_functions: functions(&query.shape.hidden_functions),
            hidden_modules: own.module_ids().filter(is_hidden).collect(),
            ..query.shape
        };
        let selection = Selection { threads, weight, ..query.selection.clone() };
        (shape.focus.is_empty() == query.shape.focus.is_empty()).then(|| Query {
            selection,
            shape,
            ..query.clone()
        })
    }
}
