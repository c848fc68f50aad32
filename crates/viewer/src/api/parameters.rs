//! Between a query and its form in an address. Every id is checked, as a user can edit the address.

use std::collections::HashMap;
use std::str::FromStr;

use tracesift_query::units::seconds;
use tracesift_query::{Engine, FunctionId, ModuleId, Query, Selection, Shape};
use tracesift_trace::{Id, ThreadId};

/// The track of all processes but the idle one.
const NOT_IDLE: &str = "all";

pub(super) struct Parameters(HashMap<String, String>);

pub(super) fn unfit(key: &str) -> String {
    format!("The “{key}” in the address does not fit this trace. Remove what follows the # to start afresh.")
}

impl Parameters {
    pub fn parse(query: &str) -> Result<Self, String> {
        serde_urlencoded::from_str(query).map(Self).map_err(|error| error.to_string())
    }

    /// Empty if absent.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn get<T: FromStr>(&self, key: &str) -> Result<Option<T>, String> {
        self.0.get(key).map(|text| text.parse().map_err(|_| unfit(key))).transpose()
    }

    pub fn need<T: FromStr>(&self, key: &str) -> Result<T, String> {
        self.get(key)?.ok_or_else(|| unfit(key))
    }

    /// A list of indexes into a table of `count` rows.
    pub fn indexes(&self, key: &str, count: usize) -> Result<Vec<usize>, String> {
        let index = |text: &str| text.parse().ok().filter(|&index| index < count).ok_or_else(|| unfit(key));
        self.text(key).split_terminator(',').map(index).collect()
    }

    pub fn index(&self, key: &str, count: usize) -> Result<usize, String> {
        self.indexes(key, count)?.pop().ok_or_else(|| unfit(key))
    }

    pub fn functions(&self, key: &str, engine: &Engine) -> Result<Vec<FunctionId>, String> {
        let indexes = self.indexes(key, engine.functions().ids().len())?;
        Ok(indexes.into_iter().map(|index| FunctionId(index as u32)).collect())
    }

    pub fn function(&self, engine: &Engine) -> Result<FunctionId, String> {
        self.functions("function", engine)?.pop().ok_or_else(|| unfit("function"))
    }

    pub fn selection(&self, engine: &Engine) -> Result<Selection, String> {
        let trace = engine.trace();
        let (mut processes, mut threads) =
            (vec![false; trace.processes.len()], vec![false; trace.threads.len()]);
        for track in self.text("tracks").split_terminator(',') {
            if track == NOT_IDLE {
                engine.without_idle(None).iter().for_each(|thread| threads[thread.index()] = true);
                continue;
            }
            let chosen = match track_id(track) {
                Some(("p", index)) => processes.get_mut(index),
                Some(("t", index)) => threads.get_mut(index),
                _ => None,
            };
            *chosen.ok_or_else(|| unfit("tracks"))? = true;
        }
        let chosen = trace
            .threads
            .iter()
            .filter(|(id, thread)| threads[id.index()] || processes[thread.process.index()]);
        Ok(Selection {
            time_ns: Selection::range(self.get("from")?, self.get("to")?),
            threads: (!self.text("tracks").is_empty()).then(|| chosen.map(|(id, _)| id).collect()),
            weight: engine.find_weight(self.text("weight")).map_err(|_| unfit("weight"))?.weight,
        })
    }

    pub fn query(&self, engine: &Engine) -> Result<Query, String> {
        let modules = self.indexes("hideModule", engine.functions().module_ids().len())?;
        let shape = Shape {
            focus: self.functions("focus", engine)?,
            hidden_functions: self.functions("hide", engine)?,
            hidden_modules: modules.into_iter().map(|index| ModuleId(index as u32)).collect(),
            fold_recursion: self.get("fold")?.unwrap_or_default(),
        };
        let (search, tree) = (self.text("search").into(), self.get("tree")?.unwrap_or_default());
        Ok(Query { selection: self.selection(engine)?, shape, search, tree })
    }
}

/// The letter and the number of a track such as `t12`.
pub(super) fn track_id(track: &str) -> Option<(&str, usize)> {
    let (letter, number) = track.split_at_checked(1)?;
    Some((letter, number.parse().ok()?))
}

pub(super) fn fragment(engine: &Engine, Query { selection, shape, search, .. }: &Query) -> String {
    let when = |is_set: bool, text: String| if is_set { text } else { String::new() };
    let list =
        |ids: &mut dyn Iterator<Item = u32>| ids.map(|id| id.to_string()).collect::<Vec<_>>().join(",");
    let weight = engine
        .weight_choice(selection.weight)
        .filter(|choice| choice.weight != engine.census().weights[0].weight);
    let mut pairs = vec![
        ("from", when(selection.time_ns.start > 0, seconds(selection.time_ns.start).to_string())),
        ("to", when(selection.time_ns.end < u64::MAX, seconds(selection.time_ns.end).to_string())),
        (
            "tracks",
            selection
                .threads
                .as_ref()
                .map(|threads| tracks_of(engine, selection, threads))
                .unwrap_or_default(),
        ),
        ("weight", weight.map(|choice| choice.name.clone()).unwrap_or_default()),
        ("focus", list(&mut shape.focus.iter().map(|id| id.0))),
        ("hide", list(&mut shape.hidden_functions.iter().map(|id| id.0))),
        ("hideModule", list(&mut shape.hidden_modules.iter().map(|id| id.0))),
        ("fold", when(shape.fold_recursion, "true".into())),
        ("search", search.clone()),
    ];
    pairs.retain(|(_, value)| !value.is_empty());
    when(
        !pairs.is_empty(),
        format!("#{}", serde_urlencoded::to_string(pairs).expect("pairs of text always encode")),
    )
}

/// Names a process in place of all its threads.
fn tracks_of(engine: &Engine, selection: &Selection, threads: &[ThreadId]) -> String {
    if threads == engine.without_idle(None) {
        return NOT_IDLE.into();
    }
    let trace = engine.trace();
    let mut is_whole = vec![true; trace.processes.len()];
    for (thread, is_chosen) in trace.threads.rows().iter().zip(engine.thread_mask(selection)) {
        is_whole[thread.process.index()] &= is_chosen;
    }
    let track = |&thread: &ThreadId| match trace.threads[thread].process {
        process if is_whole[process.index()] => format!("p{}", process.0),
        _ => format!("t{}", thread.0),
    };
    threads
        .iter()
        .map(track)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect::<Vec<_>>()
        .join(",")
}
