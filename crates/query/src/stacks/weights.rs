//! The weight of each node of a graph under one query.

use std::sync::OnceLock;

use tracesift_trace::{Id, StackId};

use super::Row;
use super::answer::FunctionSums;
use super::graph::{Graph, Node};
use crate::{Engine, Query};

pub(crate) struct Weights {
    /// The sum of the weights of all earlier ends of the graph, then of all ends.
    before: Vec<u64>,
    /// The total before the search.
    pub(super) whole: u64,
    /// For each function, whether the search matches it.
    pub(super) matched: Option<Vec<bool>>,
    pub(super) by_function: OnceLock<Vec<FunctionSums>>,
    /// The top rows of each tree, once they were asked for.
    pub(super) top_rows: [OnceLock<Vec<Row>>; 4],
}

impl Weights {
    pub(crate) fn of(engine: &Engine, graph: &Graph, query: &Query) -> Self {
        let by_slot = engine.by_slot(&query.selection);
        let Filters { matched, focused, found } = Filters::of(engine, query);
        let kept = |filter: &Option<Vec<bool>>, slot: usize, weight| {
            if filter.as_ref().is_none_or(|kept| kept[slot]) { weight } else { 0 }
        };
        let (mut sum, mut whole) = (0u64, 0u64);
        let sums = graph.ends.iter().map(|&(_, slot)| {
            let weight = kept(&focused, slot as usize, by_slot[slot as usize]);
            whole = whole.saturating_add(weight);
            sum = sum.saturating_add(kept(&found, slot as usize, weight));
            sum
        });
        Self {
            before: std::iter::once(0).chain(sums).collect(),
            whole,
            matched,
            by_function: OnceLock::new(),
            top_rows: Default::default(),
        }
    }

    /// The weight of the stacks that end in the node.
    pub(super) fn own(&self, graph: &Graph, node: Node) -> u64 {
        self.before[graph.ends_before(node + 1)] - self.before[graph.ends_before(node)]
    }

    /// The weight of the stacks that pass through the node.
    pub(super) fn total(&self, graph: &Graph, node: Node) -> u64 {
        self.before[graph.ends_before(graph.end(node))] - self.before[graph.ends_before(node)]
    }
}

/// Sums the nodes of one group, given in preorder, so that each stack counts once.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) total: u64,
    pub(super) own: u64,
    counted_until: Node,
}

impl Tally {
    #[inline]
    pub(super) fn add(&mut self, graph: &Graph, weights: &Weights, node: Node) {
        self.own += weights.own(graph, node);
        // Without a branch, as recursion comes and goes unpredictably.
        self.total += weights.total(graph, node) * u64::from(node >= self.counted_until);
        self.counted_until = self.counted_until.max(graph.end(node));
    }
}

struct Filters {
    matched: Option<Vec<bool>>,
    focused: Option<Vec<bool>>,
    found: Option<Vec<bool>>,
}

impl Filters {
    fn of(engine: &Engine, Query { shape, search, .. }: &Query) -> Self {
        let through = |mask: &Vec<bool>| engine.graph().slots_through(mask);
        let matched = (!search.trim().is_empty()).then(|| engine.functions().matching(search));
        let focused = (!shape.focus.is_empty()).then(|| through(&engine.functions().mask(&shape.focus)));
        Self { found: matched.as_ref().map(through), matched, focused }
    }
}

/// Tells for the stack of a record whether it passes the query's focus and search.
pub(crate) fn kept_stacks(engine: &Engine, query: &Query) -> impl Fn(StackId) -> bool + use<> {
    let Filters { focused, found, .. } = Filters::of(engine, query);
    // As bits the answers fit the processor's cache, and they are asked for once for each record.
    let mut dropped = vec![0u8; engine.trace().stacks.nodes().len().div_ceil(8)];
    for kept in focused.iter().chain(&found) {
        for (stack, &is_kept) in engine.slots().stacks.iter().zip(kept) {
            dropped[stack.index() / 8] |= u8::from(!is_kept) << (stack.index() % 8);
        }
    }
    move |stack| dropped[stack.index() / 8] >> (stack.index() % 8) & 1 == 0
}
