//! How often each method was called, and for how long.

use rustc_hash::FxHashMap;
use tracesift_trace::ProcessId;

use super::Scope;
use crate::{Calls, Damaged, Method, MethodKind, Names, Step};

/// One method, over all its instantiations and all processes.
#[derive(Clone, Debug)]
pub struct MethodTotals<'a> {
    pub method: &'a Method,
    pub calls: u64,
    /// How often the body of an async method or iterator was entered.
    pub resumptions: u64,
    /// Under recursion, only the outermost call counts.
    pub total_ns: u64,
    pub self_ns: u64,
}

/// A row for each method that the scope's processes had compiled, whether it was called or not.
pub fn method_totals<'a>(calls: &'a Calls, scope: &Scope) -> Result<Vec<MethodTotals<'a>>, Damaged> {
    let mut table = Table::default();
    let mut rows_of_process = FxHashMap::default();
    let range = &scope.range_ns;
    for thread in scope.threads.iter().map(|&index| &calls.threads[index]) {
        let rows = rows_of_process.entry(thread.process).or_insert_with(|| table.rows_for(&thread.names));
        table.running_until.fill(0);
        thread.walk_without_values(range.clone(), |call, callers| {
            let row_of = |method: u32| rows[(method as usize).min(rows.len() - 1)];
            let (index, is_body) = row_of(call.method);
            let (start_ns, end_ns) = (call.start_ns.max(range.start), call.end_ns.min(range.end));
            let duration_ns = end_ns.saturating_sub(start_ns);
            let row = &mut table.rows[index];
            *(if is_body { &mut row.resumptions } else { &mut row.calls }) +=
                u64::from(call.start_ns >= range.start);
            row.self_ns = row.self_ns.wrapping_add(duration_ns);
            if start_ns >= table.running_until[index] {
                table.running_until[index] = end_ns;
                row.total_ns = row.total_ns.saturating_add(duration_ns);
            }
            if let Some(caller) = callers.last() {
                let self_ns = &mut table.rows[row_of(caller.method).0].self_ns;
                *self_ns = self_ns.wrapping_sub(duration_ns);
            }
            Step::Into
        })?;
    }
    if scope.threads.len() == calls.threads.len() {
        let idle =
            calls.names.iter().zip(0..).filter(|(_, id)| !rows_of_process.contains_key(&ProcessId(*id)));
        idle.for_each(|(names, _)| drop(table.rows_for(names)));
    }
    table.rows.retain(|row| row.calls > 0 || row.method.name != "[unknown]");
    Ok(table.rows)
}

#[derive(Default)]
struct Table<'a> {
    rows: Vec<MethodTotals<'a>>,
    /// For each row, when its outermost call on the current thread ends.
    running_until: Vec<u64>,
    by_identity: FxHashMap<(&'a str, &'a str, &'a str, u32, MethodKind), usize>,
}

impl<'a> Table<'a> {
    /// The row of each method and whether it is a body, and last that of unknown methods.
    fn rows_for(&mut self, names: &'a Names) -> Vec<(usize, bool)> {
        let name = |method: &'a Method| (&method.module_path, &method.type_name, &method.name);
        // A body counts for the method of its name, unless there are overloads to choose from.
        let mut owners: FxHashMap<_, Option<&Method>> = FxHashMap::default();
        for method in names.methods.iter().filter(|method| method.kind == MethodKind::Managed) {
            owners.entry(name(method)).or_insert(Some(method)).take_if(|other| other.token != method.token);
        }
        let row = |method: &'a Method| {
            let is_body = method.kind == MethodKind::Body;
            let method = is_body.then(|| *owners.get(&name(method))?).flatten().unwrap_or(method);
            let identity =
                (&*method.module_path, &*method.type_name, &*method.name, method.token, method.kind);
            let index = *self.by_identity.entry(identity).or_insert_with(|| {
                self.rows.push(MethodTotals { method, calls: 0, resumptions: 0, total_ns: 0, self_ns: 0 });
                self.running_until.push(0);
                self.rows.len() - 1
            });
            (index, is_body)
        };
        names.methods.iter().chain([names.method(u32::MAX)]).map(row).collect()
    }
}
