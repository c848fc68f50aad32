//! Traced .NET calls: a chart, a tree with values, and the exceptions. A call's id is its sequence number.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::{Value, json};
use tracesift_dotnet::analysis::{self, CallText, Node};
use tracesift_dotnet::{CallRef, Calls, Damaged, Outcome, ThreadCalls};
use tracesift_query::units::{duration, seconds};
use tracesift_trace::Id;

use super::parameters::{Parameters, unfit};
use super::{Api, Reply, reply};

const MOST_SIBLINGS: usize = 200;
const MOST_EXCEPTIONS: usize = 10_000;
const MOST_LEVELS: u32 = 128;
const LONGEST_ROW: usize = 400;
const SHOWN_ELEMENTS: usize = 100;

#[derive(Default, Serialize)]
struct CallRow {
    id: u64,
    depth: u32,
    before: String,
    name: String,
    after: String,
    start_s: f64,
    duration_ns: u64,
    threw: bool,
    branches: bool,
    /// The row stands for calls that are not listed, and `id` is the first of them.
    is_rest: bool,
}

fn damaged(error: Damaged) -> String {
    format!("The trace cannot be read: {error}.")
}

impl Api {
    pub(super) fn calls(&self) -> Result<&Calls, String> {
        self.calls.get_or_init(|| Calls::new(self.engine.trace())).as_ref().map_err(|_| damaged(Damaged))
    }

    fn call_thread(&self, parameters: &Parameters) -> Result<&ThreadCalls, String> {
        let id: usize = parameters.need("thread")?;
        self.calls()?.threads.iter().find(|thread| thread.id.index() == id).ok_or_else(|| unfit("thread"))
    }

    /// The threads that made calls, those with the most first.
    pub(super) fn call_threads(&self) -> Result<Value, String> {
        let mut threads: Vec<&ThreadCalls> =
            self.calls()?.threads.iter().filter(|thread| thread.call_count > 0).collect();
        threads.sort_by_key(|thread| std::cmp::Reverse(thread.call_count));
        let entry = |thread: &&ThreadCalls| json!({ "id": thread.id, "name": self.engine.thread_label(thread.id), "calls": thread.call_count });
        Ok(threads.iter().map(entry).collect())
    }

    pub(super) fn call_chart(&self, parameters: &Parameters) -> Reply {
        let (thread, view) = (self.call_thread(parameters)?, parameters.selection(&self.engine)?.time_ns);
        let pixels = parameters.need::<u64>("pixels")?.clamp(1, 4096);
        let resolution_ns = (view.end.saturating_sub(view.start) / pixels).saturating_mul(2).max(1);
        let spans = analysis::spans(thread, view, resolution_ns, MOST_LEVELS).map_err(damaged)?;
        let ids: HashSet<u32> = spans.iter().filter_map(|span| span.method).collect();
        let method = |id| {
            let method = thread.names.method(id);
            (id, json!({ "name": method.short_name(), "module": method.module_name() }))
        };
        reply(json!({ "spans": spans, "methods": ids.into_iter().map(method).collect::<BTreeMap<_, _>>() }))
    }

    /// The outermost calls, and those made by each open call and each caller of the selected one.
    pub(super) fn call_tree(&self, parameters: &Parameters) -> Reply {
        let thread = self.call_thread(parameters)?;
        let path = analysis::path_to(thread, parameters.get("call")?.unwrap_or(0)).map_err(damaged)?;
        let path: Vec<u64> = path.iter().map(|node| node.call.sequence).collect();
        let mut open: HashSet<u64> =
            parameters.indexes("open", usize::MAX)?.into_iter().map(|id| id as u64).collect();
        open.extend(path.iter().rev().skip(1));
        let level = |parent: Option<u64>, depth: usize| {
            let is_on_path = depth.checked_sub(1).map(|above| path.get(above).copied()) == parent.map(Some);
            siblings(thread, parent, path.get(depth).copied().filter(|_| is_on_path))
                .map(Vec::into_iter)
                .map_err(damaged)
        };
        let (mut rows, mut pending) = (Vec::new(), vec![level(None, 0)?]);
        while let Some(siblings) = pending.last_mut() {
            let Some(row) = siblings.next() else {
                pending.pop();
                continue;
            };
            if row.branches && open.contains(&row.id) {
                pending.push(level(Some(row.id), pending.len())?);
            }
            rows.push(row);
        }
        reply(rows)
    }

    pub(super) fn call(&self, parameters: &Parameters) -> Reply {
        let thread = self.call_thread(parameters)?;
        let node = analysis::path_to(thread, parameters.need("call")?).map_err(damaged)?.pop();
        reply(node.map(|Node { call, values, .. }| {
            let method = thread.names.method(call.method);
            let about = [
                ("Module", method.module_name().to_owned()),
                ("Began", format!("{:.6} s", seconds(call.start_ns))),
                ("Took", duration(call.duration_ns())),
                ("Outcome", call.outcome.name().replace('_', " ")),
            ];
            let arguments = values.arguments.iter().map(|argument| {
                let after = argument.value_after.as_ref().map(|after| format!(" → {after:.SHOWN_ELEMENTS$}")).unwrap_or_default();
                (format!("{} {}", argument.type_name, argument.name), format!("{:.SHOWN_ELEMENTS$}{after}", argument.value))
            });
            let result = values.result.as_ref().map(|result| ("returned".into(), format!("{result:.SHOWN_ELEMENTS$}")));
            json!({ "name": method.full_name(), "facts": about, "values": arguments.chain(result).collect::<Vec<_>>() })
        }))
    }

    pub(super) fn exceptions(&self, parameters: &Parameters) -> Reply {
        let (calls, time_ns) = (self.calls()?, parameters.selection(&self.engine)?.time_ns);
        let found = || calls.exceptions.iter().filter(|exception| time_ns.contains(&exception.time_ns));
        let rows = found().take(MOST_EXCEPTIONS).map(|exception| {
            let thread = &calls.threads[exception.thread];
            let name = |call: Option<CallRef>| call.map(|call| thread.names.method(call.method).short_name());
            json!({
                "thread": thread.id,
                "call": exception.thrown_in.map(|call| call.sequence),
                "time_s": seconds(exception.time_ns),
                "type": exception.type_name,
                "message": exception.message,
                "status": exception.status.name().replace('_', " "),
                "thrown_in": name(exception.thrown_in),
                "caught_in": name(exception.caught_in),
            })
        });
        reply(json!({ "count": found().count(), "rows": rows.collect::<Value>() }))
    }
}

/// One screenful of a call's children: the first, or those from `wanted` on if it lies past them.
fn siblings(thread: &ThreadCalls, parent: Option<u64>, wanted: Option<u64>) -> Result<Vec<CallRow>, Damaged> {
    let rest = |node: &Node, name: &str| CallRow {
        id: node.call.sequence,
        depth: node.call.depth,
        name: name.into(),
        is_rest: true,
        ..CallRow::default()
    };
    let mut nodes = analysis::children(thread, parent, 0, MOST_SIBLINGS + 1)?;
    let mut rows = Vec::new();
    if let Some(wanted) =
        wanted.filter(|&wanted| nodes.get(MOST_SIBLINGS).is_some_and(|node| wanted >= node.call.sequence))
    {
        rows.push(rest(&nodes[0], "Earlier calls…"));
        nodes = analysis::children(thread, parent, wanted - 1, MOST_SIBLINGS + 1)?;
    }
    rows.extend(nodes.iter().take(MOST_SIBLINGS).map(|Node { call, values, has_children }| {
        let CallText { before, name, after } =
            CallText::with_namespaces(thread.names.method(call.method), values, call.outcome, false);
        let [before, after] = [before, after].map(|text| text.chars().take(LONGEST_ROW).collect());
        let (start_s, duration_ns, threw) =
            (seconds(call.start_ns), call.duration_ns(), call.outcome == Outcome::Unwound);
        CallRow {
            id: call.sequence,
            depth: call.depth,
            before,
            name,
            after,
            start_s,
            duration_ns,
            threw,
            branches: *has_children,
            is_rest: false,
        }
    }));
    rows.extend(nodes.get(MOST_SIBLINGS).map(|node| rest(node, "Later calls…")));
    Ok(rows)
}
