//! A trace cut down to a selection. It keeps no name, path or stack that only the rest had.

use tracesift_query::{Engine, Selection};
use tracesift_trace::{Info, Trace};

use super::copier::{Copier, Target};

pub fn subset(engine: &Engine, selection: &Selection) -> Trace {
    let (old, range) = (engine.trace(), &selection.time_ns);
    let duration_ns = old.info.duration_ns.min(range.end);
    let mut target = Target::default();
    target.trace.complete = old.complete;
    target.trace.info = Info {
        duration_ns,
        kept_from_ns: old.info.kept_from_ns.max(range.start).min(duration_ns),
        source_records: None,
        // It could name the processes that were left out.
        command: if selection.threads.is_some() { String::new() } else { old.info.command.clone() },
        ..old.info.clone()
    };
    let chosen = selection.threads.is_some().then(|| engine.thread_mask(selection));
    Copier::new(old, &mut target, range.start, range.start).copy(range, chosen.as_deref());
    target.trace.settle();
    target.trace
}
