//! Trees, flame graphs and source lines.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use tracesift_query::names::brief;
use tracesift_query::{Answer, FunctionId, Limits, Neighbours, Open, Query, Row, Tree};
use tracesift_trace::{Id, StringId};

use super::parameters::{Parameters, unfit};
use super::{Api, Reply, reply};

const MOST_FLAME_ROWS: usize = 20_000;
const MOST_NEIGHBOURS: usize = 12;

#[derive(Serialize)]
pub(super) struct FunctionInfo<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    brief: Option<Cow<'a, str>>,
    module: &'a str,
    module_id: u32,
    kernel: bool,
    matched: bool,
}

#[derive(Serialize)]
struct Rows<'a> {
    total: u64,
    whole: u64,
    functions: BTreeMap<FunctionId, FunctionInfo<'a>>,
    rows: Vec<Row>,
    path: Vec<FunctionId>,
    /// Each row's total in the baseline, as if that had been sampled at this trace's rate.
    baseline: Option<Vec<u64>>,
}

impl Api {
    pub(super) fn tree(&self, parameters: &Parameters) -> Reply {
        let query = parameters.query(&self.engine)?;
        let answer = self.engine.answer(&query);
        let path = self.selected_path(&answer, query.tree, parameters)?;
        let rows = answer.outline(parse_open(parameters.text("open")), &path, parameters.need("limit")?);
        self.rows(&query, &answer, rows, path)
    }

    pub(super) fn flame(&self, parameters: &Parameters) -> Reply {
        let query = parameters.query(&self.engine)?;
        let answer = self.engine.answer(&query);
        let least_share = 1.0 / parameters.need::<u32>("pixels")?.max(1) as f64;
        let limits = Limits { least_share, rows: MOST_FLAME_ROWS, ..Limits::NONE };
        let rows = answer.rows(&parameters.functions("zoom", &self.engine)?, limits);
        self.rows(&query, &answer, rows, self.selected_path(&answer, query.tree, parameters)?)
    }

    /// The page's selected row if it still exists, else the best row to put in its place.
    fn selected_path(
        &self,
        answer: &Answer,
        tree: Tree,
        parameters: &Parameters,
    ) -> Result<Vec<FunctionId>, String> {
        let path = parameters.functions("path", &self.engine)?;
        if parameters.get("hot")? == Some(true) {
            return Ok(answer.hot_path(&path));
        } else if answer.has_path(&path) {
            return Ok(path);
        }
        let function = parameters.functions("function", &self.engine)?.pop().filter(|_| path.is_empty());
        let mut path = function.map(|function| answer.path_to(|id| id == function)).unwrap_or_default();
        if path.is_empty() && !parameters.text("search").is_empty() {
            path = answer.path_to(|id| answer.is_match(id));
        }
        Ok(match tree {
            _ if !path.is_empty() => path,
            Tree::FromRoot => answer.hot_path(&[]),
            _ => answer.path_to(|_| true),
        })
    }

    fn rows(&self, query: &Query, answer: &Answer, rows: Vec<Row>, path: Vec<FunctionId>) -> Reply {
        let ids = rows.iter().map(|row| row.function).chain(path.iter().copied());
        let functions = self.functions(ids, |id| answer.is_match(id));
        let baseline = self.counterpart(query).map(|(baseline, theirs)| {
            let intervals = baseline.interval_ns(&theirs).zip(self.engine.interval_ns(query));
            let scale = intervals.map_or(1.0, |(theirs, own)| theirs as f64 / own as f64);
            baseline
                .answer(&theirs)
                .totals_like(&rows, self.engine.functions())
                .into_iter()
                .map(|total| (total as f64 * scale).round() as u64)
                .collect()
        });
        reply(Rows { total: answer.total(), whole: answer.whole(), functions, rows, path, baseline })
    }

    pub(super) fn functions(
        &self,
        ids: impl Iterator<Item = FunctionId>,
        is_match: impl Fn(FunctionId) -> bool,
    ) -> BTreeMap<FunctionId, FunctionInfo<'_>> {
        ids.map(|id| (id, FunctionInfo { matched: is_match(id), ..self.function(id) })).collect()
    }

    fn function(&self, id: FunctionId) -> FunctionInfo<'_> {
        let functions = self.engine.functions();
        FunctionInfo {
            name: functions.name(id),
            brief: Some(brief(functions.name(id))).filter(|brief| brief != functions.name(id)),
            module: functions.module_name_of(id),
            module_id: functions.module(id).0,
            kernel: functions.is_kernel(id),
            matched: false,
        }
    }

    pub(super) fn names(&self, parameters: &Parameters) -> Reply {
        let shape = parameters.query(&self.engine)?.shape;
        let functions = self.functions(shape.focus.into_iter().chain(shape.hidden_functions), |_| false);
        let modules: BTreeMap<_, _> =
            shape.hidden_modules.iter().map(|&id| (id.0, self.engine.functions().module_name(id))).collect();
        reply(json!({ "functions": functions, "modules": modules }))
    }

    pub(super) fn lines(&self, parameters: &Parameters) -> Reply {
        reply(self.lines_of(&parameters.query(&self.engine)?, parameters.function(&self.engine)?))
    }

    pub(super) fn neighbours(&self, parameters: &Parameters) -> Reply {
        let function = parameters.function(&self.engine)?;
        let Neighbours { mut callers, mut callees } =
            self.engine.neighbours(&parameters.query(&self.engine)?, function);
        callers.truncate(MOST_NEIGHBOURS);
        callees.truncate(MOST_NEIGHBOURS);
        let functions = self.functions(callers.iter().chain(&callees).map(|&(id, _)| id), |_| false);
        reply(json!({ "callers": callers, "callees": callees, "functions": functions }))
    }

    pub(super) fn lines_of(&self, query: &Query, function: FunctionId) -> Value {
        let (engine, lines) = (&self.engine, self.engine.lines(query, &[function]));
        let files = lines.by_file().map(
            |hits| json!({ "id": hits[0].file, "path": engine.trace().strings[hits[0].file], "lines": hits }),
        );
        json!({
            "function": self.function(function),
            "total": lines.total,
            "self": lines.own,
            "whole": lines.whole,
            "files": files.collect::<Value>(),
            "hint": engine.missing_lines_hint(function),
        })
    }

    /// The page names a file by its id, and only one that line data refers to.
    pub(super) fn source(&self, parameters: &Parameters) -> Reply {
        let trace = self.engine.trace();
        let file = StringId::new(parameters.index("file", trace.strings.len())?);
        if !self.engine.functions().names_file(file) {
            return Err(unfit("file"));
        }
        reply(self.sources.read(trace, &trace.strings[file]))
    }
}

/// A number opens that function below the last one opened, and a dash goes back up.
fn parse_open(text: &str) -> Open {
    let (mut open, mut trail) = (Open::default(), Vec::new());
    for descent in text.split('-') {
        for id in descent.split('.').filter_map(|id| id.parse().ok()) {
            trail.push(open.add(trail.last().copied().unwrap_or(Open::TOP), FunctionId(id)));
        }
        trail.pop();
    }
    open
}
