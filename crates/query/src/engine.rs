//! A trace with the indexes that answer queries. Each index is built when it is first needed.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tracesift_trace::Trace;

use crate::records::EraSums;
use crate::stacks::{Graph, Slots, Weights};
use crate::{Answer, Census, Error, Functions, Query, Selection, Shape, Tree};

/// In the tree of all stacks, with inlined calls spelled out. Each takes about 30 bytes.
pub(crate) const MOST_CALLS: u64 = 200_000_000;

pub struct Engine {
    trace: Trace,
    census: OnceLock<Census>,
    functions: OnceLock<Functions>,
    slots: OnceLock<Slots>,
    graph: OnceLock<Arc<Graph>>,
    by_slot: Memo<Selection, Vec<u64>>,
    pub(crate) era_sums: Memo<Selection, EraSums>,
    shaped: Memo<Shape, Graph>,
    weights: Memo<Query, Weights>,
    shaped_weights: Memo<Query, Weights>,
}

impl Engine {
    /// The trace must be settled, as those that `tracesift_formats::open` returns are.
    pub fn new(trace: Trace) -> Self {
        Self {
            trace,
            census: OnceLock::new(),
            functions: OnceLock::new(),
            slots: OnceLock::new(),
            graph: OnceLock::new(),
            by_slot: Memo::default(),
            era_sums: Memo::default(),
            shaped: Memo::default(),
            weights: Memo::default(),
            shaped_weights: Memo::default(),
        }
    }

    /// As [`Engine::new`], for a trace that could be too large to index.
    pub fn checked(trace: Trace) -> Result<Self, Error> {
        let nodes = &trace.stacks.nodes()[1..];
        let calls = |frame| trace.symbols.of(frame).len().max(1) as u64;
        let most_calls = trace.frames.iter().map(|(frame, _)| calls(frame)).max().unwrap_or(1);
        let fits = most_calls.saturating_mul(nodes.len() as u64) <= MOST_CALLS
            || nodes.iter().map(|node| calls(node.frame)).sum::<u64>() <= MOST_CALLS;
        if fits { Ok(Self::new(trace)) } else { Err(Error::TooLarge) }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn census(&self) -> &Census {
        self.census.get_or_init(|| Census::of(&self.trace))
    }

    pub fn functions(&self) -> &Functions {
        self.functions.get_or_init(|| Functions::of(&self.trace))
    }

    /// Builds the index of stacks now, so that another thread need not wait for it later.
    pub fn prepare(&self) {
        self.graph();
    }

    pub(crate) fn slots(&self) -> &Slots {
        self.slots.get_or_init(|| Slots::of(&self.trace))
    }

    pub(crate) fn graph(&self) -> &Arc<Graph> {
        self.graph.get_or_init(|| Arc::new(Graph::of(self)))
    }

    /// The selected weight of each slot.
    pub(crate) fn by_slot(&self, selection: &Selection) -> Arc<Vec<u64>> {
        self.by_slot.get(selection, || self.weigh_slots(selection))
    }

    pub fn answer(&self, query: &Query) -> Answer<'_> {
        self.answer_on(self.graph_for(query), query)
    }

    pub(crate) fn graph_for(&self, query: &Query) -> Arc<Graph> {
        let mut shape = query.shape.clone();
        if query.tree == Tree::Callers {
            shape.focus.clear();
        }
        if shape == Shape::default() {
            self.graph().clone()
        } else {
            self.shaped.get(&shape, || self.graph().shaped(&shape, self.functions()))
        }
    }

    /// `graph` is the unshaped one, or that of the query's shape.
    pub(crate) fn answer_on(&self, graph: Arc<Graph>, query: &Query) -> Answer<'_> {
        let memo = if Arc::ptr_eq(&graph, self.graph()) { &self.weights } else { &self.shaped_weights };
        let only_top = if query.tree == Tree::Callers { query.shape.focus.clone() } else { Vec::new() };
        // Apart from that, all trees share their weights.
        let tree = if only_top.is_empty() { Tree::default() } else { query.tree };
        let weights = memo.get(&Query { tree, ..query.clone() }, || Weights::of(self, &graph, query));
        Answer { functions: self.functions(), graph, weights, tree: query.tree, only_top }
    }
}

/// Remembers the last result, as a view asks several questions about one selection.
pub struct Memo<K, V>(Mutex<Option<(K, Arc<V>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: Clone + PartialEq, V> Memo<K, V> {
    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> Arc<V> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(known, _)| known != key);
        last.get_or_insert_with(|| (key.clone(), Arc::new(compute()))).1.clone()
    }
}
