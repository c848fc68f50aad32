//! Weight by source line.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tracesift_trace::StringId;

use super::graph::Node;
use super::weights::Tally;
use super::{Answer, FunctionId};
use crate::{Engine, Query, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct LineHits {
    #[serde(skip)]
    pub file: StringId,
    pub line: u32,
    /// With the calls that the line makes.
    pub total: u64,
    #[serde(rename = "self")]
    pub own: u64,
}

#[derive(Clone, Debug)]
pub struct Lines {
    /// Of the function, whether its lines are known or not.
    pub total: u64,
    pub own: u64,
    /// What percentages are of.
    pub whole: u64,
    /// The heaviest file first, each in the order of its lines.
    pub lines: Vec<LineHits>,
}

impl Lines {
    pub fn by_file(&self) -> impl Iterator<Item = &[LineHits]> {
        self.lines.chunk_by(|a, b| a.file == b.file)
    }
}

impl Engine {
    /// The lines hit in some functions. Hiding and folding do not apply, as they move weight between
    /// functions.
    pub fn lines(&self, query: &Query, functions: &[FunctionId]) -> Lines {
        let shape = Shape { focus: query.shape.focus.clone(), ..Shape::default() };
        let query = Query { shape, ..query.clone() };
        let answer = self.answer_on(self.graph().clone(), &query);
        let nodes = functions.iter().flat_map(|&function| answer.graph.nodes_of(function, answer.functions));
        let mut nodes: Vec<Node> = nodes.copied().filter(|&node| answer.total_of(node) > 0).collect();
        nodes.sort_unstable();
        let mut all = Tally::default();
        for &node in &nodes {
            all.add(&answer.graph, &answer.weights, node);
        }
        let mut lines: Vec<LineHits> = answer.tally_lines(nodes.into_iter()).map(|(_, hits)| hits).collect();
        let mut by_file: FxHashMap<StringId, u64> = FxHashMap::default();
        for hits in &lines {
            by_file.entry(hits.file).and_modify(|most| *most = hits.total.max(*most)).or_insert(hits.total);
        }
        lines.sort_unstable_by_key(|hits| (Reverse(by_file[&hits.file]), hits.file, hits.line));
        Lines { total: all.total, own: all.own, whole: answer.whole(), lines }
    }
}

impl Answer<'_> {
    /// The lines of all functions in which samples were taken, the most first.
    pub fn hottest_lines(&self) -> Vec<(FunctionId, LineHits)> {
        let mut lines: Vec<_> = self.tally_lines(self.sampled_nodes()).collect();
        lines.sort_unstable_by_key(|(_, hits)| (Reverse(hits.own), hits.file, hits.line));
        lines
    }

    /// Each line, with the first function seen on it.
    fn tally_lines(&self, nodes: impl Iterator<Item = Node>) -> impl Iterator<Item = (FunctionId, LineHits)> {
        let mut sums: FxHashMap<(StringId, u32), (FunctionId, Tally)> = FxHashMap::default();
        for node in nodes {
            let site = self.graph.site(node, self.functions);
            if site.line > 0 {
                let (_, tally) =
                    sums.entry((site.file, site.line)).or_insert((site.function, Tally::default()));
                tally.add(&self.graph, &self.weights, node);
            }
        }
        sums.into_iter().map(|((file, line), (function, Tally { total, own, .. }))| {
            (function, LineHits { file, line, total, own })
        })
    }
}
