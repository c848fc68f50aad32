//! One function up close: its weight by source line, by caller and by callee.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tracesift_trace::StringId;

use super::graph::{Graph, Node, ROOT};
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

/// Functions with the weight of the calls, the heaviest first.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Neighbours {
    pub callers: Vec<(FunctionId, u64)>,
    pub callees: Vec<(FunctionId, u64)>,
}

impl Lines {
    pub fn by_file(&self) -> impl Iterator<Item = &[LineHits]> {
        self.lines.chunk_by(|a, b| a.file == b.file)
    }
}

impl Engine {
    /// The nodes of some functions that have weight, in preorder. Hiding and folding do not apply, as they
    /// move weight between functions.
    fn calls_of(&self, query: &Query, functions: &[FunctionId]) -> (Answer<'_>, Vec<Node>) {
        let shape = Shape { focus: query.shape.focus.clone(), ..Shape::default() };
        let answer = self.answer_on(self.graph().clone(), &Query { shape, ..query.clone() });
        let nodes = functions.iter().flat_map(|&function| answer.graph.nodes_of(function, answer.functions));
        let mut nodes: Vec<Node> = nodes.copied().filter(|&node| answer.total_of(node) > 0).collect();
        nodes.sort_unstable();
        (answer, nodes)
    }

    pub fn neighbours(&self, query: &Query, function: FunctionId) -> Neighbours {
        let (answer, nodes) = self.calls_of(query, &[function]);
        let graph = &answer.graph;
        let sums = |calls: &[Node], end: fn(&Graph, Node) -> Node| {
            let mut sums: FxHashMap<FunctionId, Tally> = FxHashMap::default();
            for &call in calls.iter().filter(|&&call| graph.parent(call) != ROOT) {
                sums.entry(graph.function(end(graph, call))).or_default().add(graph, &answer.weights, call);
            }
            let mut sums: Vec<_> =
                sums.into_iter().map(|(function, tally)| (function, tally.total)).collect();
            sums.sort_unstable_by_key(|&(function, total)| (Reverse(total), function));
            sums
        };
        let below = nodes.iter().flat_map(|&node| graph.children(node));
        let mut below: Vec<Node> = below.filter(|&node| answer.total_of(node) > 0).collect();
        below.sort_unstable();
        Neighbours { callers: sums(&nodes, Graph::parent), callees: sums(&below, |_, node| node) }
    }

    pub fn lines(&self, query: &Query, functions: &[FunctionId]) -> Lines {
        let (answer, nodes) = self.calls_of(query, functions);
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
