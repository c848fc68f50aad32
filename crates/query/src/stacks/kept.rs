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
        let (graph, is_kept) = (self.graph_for(&query), kept_stacks(self, &query));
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

    pub fn cursor<T>(&self) -> StackCursor<'_, T> {
        StackCursor { records: self, nodes: Vec::new(), frames: Vec::new() }
    }
}

/// One stack at a time, with a value for each of its frames. A move costs only the frames that change.
pub struct StackCursor<'a, T> {
    records: &'a Records<'a>,
    nodes: Vec<Node>,
    frames: Vec<T>,
}

impl<T> StackCursor<'_, T> {
    /// Calls `enter` for each new frame, outermost first, with its caller's value. Returns the values of
    /// all frames, outermost first and never none.
    pub fn move_to(&mut self, stack: ShapedStack, mut enter: impl FnMut(Site, Option<&T>) -> T) -> &[T] {
        let Records { graph, engine, .. } = self.records;
        while self.nodes.pop_if(|&mut node| !(node..graph.end(node)).contains(&stack.0)).is_some() {}
        let (kept, shared) = (self.nodes.len(), self.nodes.last().copied());
        self.nodes.extend(graph.to_root(stack.0).take_while(|&node| Some(node) != shared));
        self.nodes[kept..].reverse();
        self.frames.truncate(kept);
        for &node in &self.nodes[kept..] {
            self.frames.push(enter(*graph.site(node, engine.functions()), self.frames.last()));
        }
        &self.frames
    }
}
