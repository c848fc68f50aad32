//! The weight of each node of a graph under one query.

use super::graph::{Graph, Node};
use crate::{Engine, Query};

pub(crate) struct Weights {
    /// The sum of the own weights of all earlier nodes, then of all nodes.
    before: Vec<u64>,
    /// The total before the search.
    pub(super) whole: u64,
    /// For each function, whether the search matches it.
    pub(super) matched: Option<Vec<bool>>,
}

impl Weights {
    pub(crate) fn of(engine: &Engine, graph: &Graph, query: &Query) -> Self {
        let by_stack = engine.by_stack(&query.selection);
        let Filters { matched, focused, found } = Filters::of(engine, query);
        let passes =
            |filter: &Option<Vec<bool>>, stack: usize| filter.as_ref().is_none_or(|kept| kept[stack]);
        let (mut before, mut whole) = (vec![0u64; graph.len() + 1], 0u64);
        for (stack, (&weight, &node)) in by_stack.iter().zip(&graph.node_of_stack).enumerate() {
            if weight > 0 && passes(&focused, stack) {
                whole = whole.saturating_add(weight);
                if passes(&found, stack) {
                    before[node as usize + 1] = before[node as usize + 1].saturating_add(weight);
                }
            }
        }
        let mut sum = 0u64;
        for weight in &mut before {
            sum = sum.saturating_add(*weight);
            *weight = sum;
        }
        Self { before, whole, matched }
    }

    /// The weight of the stacks that end in the node.
    pub(super) fn own(&self, node: Node) -> u64 {
        self.before[node as usize + 1] - self.before[node as usize]
    }

    /// The weight of the stacks that pass through the node.
    pub(super) fn total(&self, graph: &Graph, node: Node) -> u64 {
        self.before[graph.end(node) as usize] - self.before[node as usize]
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
    pub(super) fn add(&mut self, graph: &Graph, weights: &Weights, node: Node) {
        self.own += weights.own(node);
        if node >= self.counted_until {
            self.total += weights.total(graph, node);
            self.counted_until = graph.end(node);
        }
    }
}

struct Filters {
    matched: Option<Vec<bool>>,
    focused: Option<Vec<bool>>,
    found: Option<Vec<bool>>,
}

impl Filters {
    fn of(engine: &Engine, Query { shape, search, .. }: &Query) -> Self {
        let through = |mask: &Vec<bool>| engine.graph().stacks_through(mask);
        let matched = (!search.trim().is_empty()).then(|| engine.functions().matching(search));
        let focused = (!shape.focus.is_empty()).then(|| through(&engine.functions().mask(&shape.focus)));
        Self { found: matched.as_ref().map(through), matched, focused }
    }
}

/// Tells for a stack id whether it passes the query's focus and search.
pub(crate) fn kept_stacks(engine: &Engine, query: &Query) -> impl Fn(usize) -> bool + use<> {
    let Filters { focused, found, .. } = Filters::of(engine, query);
    move |stack| focused.iter().chain(&found).all(|kept| kept[stack])
}
