//! The single records that a query keeps, for formats that list them.

use std::sync::Arc;

use tracesift_trace::{StackId, ThreadId};

use super::graph::{Graph, Node};
use super::{Site, kept_stacks};
use crate::{Engine, Query, Tree};

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub time_ns: u64,
    pub thread: ThreadId,
    pub stack: ShapedStack,
    pub weight: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShapedStack(Node);

pub struct Records<'a> {
    engine: &'a Engine,
    query: Query,
    graph: Arc<Graph>,
    /// `None` for a stack that the focus or the search drops.
    node_of_slot: Vec<Option<Node>>,
}

impl Engine {
    pub fn records(&self, query: &Query) -> Records<'_> {
        let query = Query { tree: Tree::FromRoot, ..query.clone() };
        let (graph, is_kept) = (self.answer(&query).graph, kept_stacks(self, &query));
        let mut node_of_slot = vec![None; graph.ends.len()];
        for &(node, slot) in &graph.ends {
            node_of_slot[slot as usize] = is_kept(self.slots().stacks[slot as usize]).then_some(node);
        }
        Records { engine: self, query, graph, node_of_slot }
    }
}

impl Records<'_> {
    /// In time order.
    pub fn for_each(&self, mut visit: impl FnMut(Record)) {
        self.engine.for_each_record(&self.query.selection, |time_ns, thread, recorded, weight| {
            self.record(time_ns, thread, recorded, weight).map(&mut visit);
        });
    }

    /// One record of the trace, unless the focus or the search drops it.
    pub fn record(&self, time_ns: u64, thread: ThreadId, stack: StackId, weight: u64) -> Option<Record> {
        let node = self.node_of_slot[self.engine.slots().of_stack(stack)]?;
        Some(Record { time_ns, thread, stack: ShapedStack(node), weight })
    }

    /// Innermost first, and never empty.
    pub fn sites(&self, stack: ShapedStack) -> impl Iterator<Item = Site> {
        self.graph.to_root(stack.0).map(|node| *self.graph.site(node, self.engine.functions()))
    }
}
