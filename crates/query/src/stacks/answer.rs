//! The four trees, each branch computed only when it is asked for.

use std::cmp::Ordering;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Node, ROOT};
use super::weights::{Tally, Weights};
use super::{FunctionId, Functions, ModuleId, Row};
use crate::Tree;

/// The stacks that a query keeps, as one of the trees.
pub struct Answer<'a> {
    pub(crate) functions: &'a Functions,
    pub(crate) graph: Arc<Graph>,
    pub(crate) weights: Arc<Weights>,
    pub(crate) tree: Tree,
    /// If not empty, the only functions that get a top row.
    pub(crate) only_top: Vec<FunctionId>,
}

/// A row, with the places in the graph that it stands for.
pub(super) struct Branch {
    pub(super) row: Row,
    /// Empty for a function's top row, whose places are looked up when it is opened.
    walks: Vec<Walk>,
}

/// A path through the graph that spells the functions of a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Walk {
    /// The end nearer to the sample, whose weight the path has.
    inner: Node,
    /// The end at which the path goes on.
    at: Node,
}

pub(super) struct FunctionSums {
    function: FunctionId,
    tally: Tally,
    is_always_inlined: bool,
    has_callers: bool,
    has_callees: bool,
}

impl FunctionSums {
    fn new(function: FunctionId) -> Self {
        Self {
            function,
            tally: Tally::default(),
            is_always_inlined: true,
            has_callers: false,
            has_callees: false,
        }
    }
}

impl Walk {
    fn at(node: Node) -> Self {
        Self { inner: node, at: node }
    }
}

impl Answer<'_> {
    pub fn total(&self) -> u64 {
        self.total_of(ROOT)
    }

    /// The total before the search, of which percentages are given.
    pub fn whole(&self) -> u64 {
        self.weights.whole
    }

    /// Whether there is a search and it matches the function.
    pub fn is_match(&self, function: FunctionId) -> bool {
        self.weights.matched.as_ref().is_some_and(|matched| matched[function.index()])
    }

    pub(super) fn total_of(&self, node: Node) -> u64 {
        self.weights.total(&self.graph, node)
    }

    pub(super) fn own_of(&self, node: Node) -> u64 {
        self.weights.own(&self.graph, node)
    }

    /// The nodes in which stacks with weight end, in preorder.
    pub(super) fn sampled_nodes(&self) -> impl Iterator<Item = Node> {
        self.graph
            .ends
            .chunk_by(|a, b| a.0 == b.0)
            .map(|ends| ends[0].0)
            .filter(|&node| self.own_of(node) > 0)
    }

    /// The nodes that have weight, in preorder.
    pub(super) fn weighted_nodes(&self) -> impl Iterator<Item = Node> {
        let mut next = ROOT + 1;
        std::iter::from_fn(move || {
            while (next as usize) < self.graph.len() {
                if self.total_of(next) > 0 {
                    next += 1;
                    return Some(next - 1);
                }
                next = self.graph.end(next);
            }
            None
        })
    }

    /// A row for each function that has weight, in no order. Its children are those of the tree.
    pub fn by_function(&self) -> Vec<Row> {
        self.weights
            .by_function
            .get_or_init(|| self.function_sums(self.weighted_nodes()))
            .iter()
            .map(|sums| self.top_row(sums))
            .collect()
    }

    fn function_sums(&self, nodes: impl Iterator<Item = Node>) -> Vec<FunctionSums> {
        let mut all: Vec<FunctionSums> = self.functions.ids().map(FunctionSums::new).collect();
        for node in nodes {
            let sums = &mut all[self.graph.function(node).index()];
            sums.tally.add(&self.graph, &self.weights, node);
            sums.is_always_inlined = sums.is_always_inlined && self.graph.site(node, self.functions).inlined;
            sums.has_callers = sums.has_callers || self.graph.parent(node) != ROOT;
            sums.has_callees = sums.has_callees || self.total_of(node) > self.own_of(node);
        }
        all.retain(|sums| sums.tally.total > 0);
        all
    }

    fn top_row(&self, sums: &FunctionSums) -> Row {
        let branches = if self.tree.goes_to_root() { sums.has_callers } else { sums.has_callees };
        Row::new(sums.function, sums.tally.total, sums.tally.own, sums.is_always_inlined, branches)
    }

    /// Each module that has weight, with its total and its own weight, in no order.
    pub fn by_module(&self) -> Vec<(ModuleId, u64, u64)> {
        let mut sums = vec![Tally::default(); self.functions.module_ids().len()];
        for node in self.weighted_nodes() {
            let module = self.functions.module(self.graph.function(node));
            // The marker of a cut stack is no code.
            if module != ModuleId::NONE || self.own_of(node) > 0 {
                sums[module.0 as usize].add(&self.graph, &self.weights, node);
            }
        }
        sums[0].total = sums[0].own;
        let sums = self.functions.module_ids().zip(sums).filter(|(_, tally)| tally.total > 0);
        sums.map(|(module, tally)| (module, tally.total, tally.own)).collect()
    }

    fn goes_on(&self, node: Node) -> bool {
        if self.tree.goes_to_root() {
            self.graph.parent(node) != ROOT
        } else {
            self.total_of(node) > self.own_of(node)
        }
    }

    /// The top rows, heaviest first.
    pub(super) fn roots(&self) -> Vec<Branch> {
        if self.tree == Tree::FromRoot {
            return self.group(self.below(ROOT));
        }
        let rows = self.weights.top_rows[self.tree as usize].get_or_init(|| {
            let mut rows = self.unsorted_top_rows();
            rows.sort_unstable_by(|a, b| self.order(a, b));
            rows
        });
        rows.iter().map(|&row| Branch { row, walks: Vec::new() }).collect()
    }

    fn unsorted_top_rows(&self) -> Vec<Row> {
        if self.tree == Tree::FromSample {
            return self
                .function_sums(self.sampled_nodes())
                .iter()
                .map(|sums| Row { total: sums.tally.own, ..self.top_row(sums) })
                .collect();
        }
        let mut rows = self.by_function();
        if !self.only_top.is_empty() {
            rows.retain(|row| self.only_top.contains(&row.function));
        } else if self.weights.matched.is_some() {
            rows.retain(|row| self.is_match(row.function));
        }
        rows
    }

    /// Heaviest first.
    pub(super) fn children(&self, branch: &Branch) -> Vec<Branch> {
        let nodes = match branch.walks.len() {
            0 => self.graph.nodes_of(branch.row.function, self.functions),
            _ => &[],
        };
        let counts = |&&node: &&Node| match self.tree {
            Tree::FromSample => self.own_of(node) > 0,
            _ => self.total_of(node) > 0,
        };
        let walks =
            nodes.iter().filter(counts).map(|&node| Walk::at(node)).chain(branch.walks.iter().copied());
        if self.tree.goes_to_root() {
            let callers = walks.map(|walk| Walk { at: self.graph.parent(walk.at), ..walk });
            self.group(callers.filter(|walk| walk.at != ROOT))
        } else {
            self.group(walks.flat_map(|walk| self.below(walk.at)))
        }
    }

    fn below(&self, node: Node) -> impl Iterator<Item = Walk> {
        self.graph.children(node).filter(|&child| self.total_of(child) > 0).map(Walk::at)
    }

    fn group(&self, walks: impl Iterator<Item = Walk>) -> Vec<Branch> {
        let mut groups: Vec<(FunctionId, Vec<Walk>)> = Vec::new();
        let mut group_of = FxHashMap::default();
        let mut last = 0;
        walks.for_each(|walk| {
            let function = self.graph.function(walk.at);
            if groups.get(last).is_none_or(|group| group.0 != function) {
                last = *group_of.entry(function).or_insert_with(|| {
                    groups.push((function, Vec::new()));
                    groups.len() - 1
                });
            }
            groups[last].1.push(walk);
        });
        let mut branches: Vec<Branch> =
            groups.into_iter().map(|(function, walks)| self.branch(function, walks)).collect();
        branches.sort_unstable_by(|a, b| self.order(&a.row, &b.row));
        branches
    }

    fn branch(&self, function: FunctionId, mut walks: Vec<Walk>) -> Branch {
        if self.tree == Tree::Callees {
            // Under recursion, the children of an inner call came between those of an outer one.
            walks.sort_unstable();
        }
        let mut tally = Tally::default();
        for walk in &walks {
            tally.add(&self.graph, &self.weights, walk.inner);
        }
        let (total, own) = match self.tree {
            Tree::FromRoot | Tree::Callees => (tally.total, tally.own),
            Tree::FromSample => (tally.own, 0),
            Tree::Callers => (tally.total, 0),
        };
        let inlined = walks.iter().all(|walk| self.graph.site(walk.at, self.functions).inlined);
        let branches = walks.iter().any(|walk| self.goes_on(walk.at));
        Branch { row: Row::new(function, total, own, inlined, branches), walks }
    }

    fn order(&self, a: &Row, b: &Row) -> Ordering {
        let name =
            |row: &Row| (self.functions.name(row.function), self.functions.module_name_of(row.function));
        (b.total, b.own).cmp(&(a.total, a.own)).then_with(|| name(a).cmp(&name(b)))
    }

    /// The rows along a path from the top, as far as it exists.
    pub(super) fn follow(&self, path: &[FunctionId]) -> Vec<Branch> {
        let mut found: Vec<Branch> = Vec::new();
        for &function in path {
            let choices = found.last().map_or_else(|| self.roots(), |branch| self.children(branch));
            let Some(next) = choices.into_iter().find(|branch| branch.row.function == function) else {
                break;
            };
            if let Some(passed) = found.last_mut() {
                passed.walks = Vec::new();
            }
            found.push(next);
        }
        found
    }

    /// Walks the tree from the root, in which functions with equal keys are one, and siblings are in the
    /// order of their keys. Calls `visit` with each row's depth, key and own weight.
    pub fn walk_by<K: Copy + Ord, E>(
        &self,
        key: impl Fn(FunctionId) -> K,
        mut visit: impl FnMut(usize, K, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut pending, mut row, mut depth) = (Vec::new(), vec![ROOT], 0);
        loop {
            let first = pending.len();
            let children = row.drain(..).flat_map(|node| self.below(node));
            pending.extend(children.map(|walk| (depth, key(self.graph.function(walk.at)), walk.at)));
            pending[first..].sort_unstable_by(|a, b| b.cmp(a));
            let Some(&(level, key, _)) = pending.last() else { return Ok(()) };
            while let Some((_, _, node)) = pending.pop_if(|next| (next.0, next.1) == (level, key)) {
                row.push(node);
            }
            visit(level, key, row.iter().map(|&node| self.own_of(node)).sum())?;
            depth = level + 1;
        }
    }
}
