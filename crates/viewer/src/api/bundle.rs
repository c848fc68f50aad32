//! The page as one file, with the answers to one query inside it. `page/core/embedded.js` reads them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tracesift_query::{Gap, Grouping, Limits, Query, Row, Tree, units};
use tracesift_trace::{Id, ThreadId};

use super::Api;
use super::parameters::Parameters;
use crate::page;

const MOST_ROWS: usize = 40_000;
const MOST_TRACKS: usize = 200;

impl Api {
    /// The page holds no source text but what the trace itself carries, and nothing of other threads.
    pub fn standalone_page(&self, query: &Query) -> Result<String, String> {
        let (engine, trace) = (&self.engine, self.engine.trace());
        let chosen = engine.thread_mask(&query.selection);
        let mut overview = self.overview(&query.selection, &chosen)?;
        let (start_s, end_s) = (overview["start_s"].clone(), overview["end_s"].clone());
        let mut gaps = engine.gaps(&query.selection);

        let mut trees = BTreeMap::new();
        for name in Tree::NAMES {
            let tree = name.parse().map_err(|_| "a tree has no name")?;
            let rows = engine
                .answer(&Query { tree, ..query.clone() })
                .rows(&[], Limits { rows: MOST_ROWS, ..Limits::NONE });
            if rows.len() >= MOST_ROWS {
                let problem = format!(
                    "The {name} tree holds only its heaviest {} rows.",
                    units::count(rows.len() as u64)
                );
                gaps.push(Gap {
                    problem,
                    remedy: "Open the trace itself with `tracesift view`.".into(),
                    is_serious: false,
                });
            }
            let packed =
                |row: &Row| [row.depth.into(), row.function.0.into(), row.total, row.own, row.inlined.into()];
            trees.insert(name, rows.iter().flat_map(packed).collect::<Vec<u64>>());
        }
        let answer = engine.answer(query);
        let ids: Vec<_> = answer.by_function().iter().map(|row| row.function).collect();
        let functions = self.functions(ids.iter().copied(), |_| false);
        let lines: BTreeMap<_, _> = ids.iter().map(|&id| (id.0, self.lines_of(query, id))).collect();
        let carried =
            trace.strings.iter().filter(|(_, path)| trace.sources.iter().any(|source| source.path == **path));
        let sources: BTreeMap<_, _> =
            carried.map(|(id, path)| (id.0, self.sources.read(trace, path))).collect();
        let groupings = [
            ("function", Grouping::Function),
            ("module", Grouping::Module),
            ("process", Grouping::Process),
            ("thread", Grouping::Thread),
            ("time", Grouping::Time(50)),
            ("file", Grouping::File),
        ];
        let sheets: BTreeMap<_, _> = groupings.map(|(name, by)| (name, engine.sheet(query, by))).into();

        let mut threads: Vec<ThreadId> = trace
            .threads
            .iter()
            .map(|(id, _)| id)
            .filter(|id| chosen[id.index()] && engine.census().is_active[id.index()])
            .collect();
        threads.sort_by_key(|id| std::cmp::Reverse(engine.census().samples_by_thread[id.index()]));
        let tracks = threads
            .iter()
            .take(MOST_TRACKS)
            .map(|&id| format!("t{},p{},", id.0, trace.threads[id].process.0));
        let tracks: String = tracks.collect();
        let parameters = Parameters::parse(&format!("from={start_s}&to={end_s}&pixels=1200&show={tracks}"))?;
        let timeline = self.graphs(&parameters, query.selection.clone(), true)?;

        let weight = engine
            .weight_choice(query.selection.weight)
            .map(|choice| json!({ "id": choice.name, "label": choice.label, "unit": choice.unit }));
        for (key, value) in [
            ("weights", json!([weight])),
            ("gaps", json!(gaps)),
            ("is_fixed", json!(true)),
            ("has_order", json!(false)),
        ] {
            overview[key] = value;
        }
        for key in ["event_kinds", "call_threads"] {
            overview[key] = json!([]);
        }
        let data: Value = json!({
            "overview": overview, "timeline": timeline, "total": answer.total(), "whole": answer.whole(),
            "trees": trees, "functions": functions, "lines": lines, "sources": sources, "sheets": sheets,
        });
        Ok(page::standalone(&data.to_string()))
    }
}
