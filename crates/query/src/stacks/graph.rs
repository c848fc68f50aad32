//! The trace's prefix tree of stacks, with inlined calls spelled out and its nodes in preorder.
//!
//! Siblings with the same function are not merged: that would take a hash lookup for each of millions
//! of nodes, and lose their lines. Views group only the few nodes that they show. Preorder makes a
//! subtree one range of ids, so its weight is a difference of two running sums, and "count a sample
//! once under recursion" is "skip the nodes inside the last one counted".

use std::sync::OnceLock;

use tracesift_trace::Id;

use super::{FunctionId, Functions};
use crate::{Engine, Shape};

pub(super) type Node = u32;

/// Above the outermost frames. It has no function.
pub(super) const ROOT: Node = 0;
/// The first child of the root, whose function is [`FunctionId::NO_STACK`].
const NO_STACK: Node = 1;

pub(crate) struct Graph {
    parent: Vec<Node>,
    /// One past each node's last descendant.
    end: Vec<Node>,
    function: Vec<FunctionId>,
    site: Vec<u32>,
    /// The slots of the stacks that records have, each with its node, in the order of the nodes.
    pub(super) ends: Vec<(Node, u32)>,
    /// For each node, and one past the last, how many of `ends` lie before it.
    ends_before: Vec<u32>,
    by_function: OnceLock<ByFunction>,
}

/// All nodes, grouped by function and in preorder within a group.
struct ByFunction {
    nodes: Vec<Node>,
    starts: Vec<u32>,
}

/// A tree in any order that has parents before their children.
struct Draft {
    parent: Vec<Node>,
    site: Vec<u32>,
}

impl Draft {
    fn new(capacity: usize) -> Self {
        let mut draft = Self { parent: Vec::with_capacity(capacity), site: Vec::with_capacity(capacity) };
        draft.add(ROOT, 0);
        draft.add(ROOT, 0);
        draft
    }

    fn add(&mut self, parent: Node, site: u32) -> Node {
        self.parent.push(parent);
        self.site.push(site);
        self.parent.len() as Node - 1
    }

    fn into_graph(self, mut ends: Vec<(Node, u32)>, functions: &Functions) -> Graph {
        let count = self.parent.len();
        // First each node's size, then the position of its next child.
        let mut next = vec![1; count + 1];
        for node in (1..count).rev() {
            next[self.parent[node] as usize] += next[node];
        }
        let (mut parent, mut end, mut site) = (vec![ROOT; count], vec![0; count], vec![0; count]);
        end[0] = std::mem::replace(&mut next[0], 1);
        let mut position = self.parent;
        for node in 1..count {
            let (above, size) = (position[node] as usize, next[node]);
            let at = next[above];
            next[above] += size;
            next[node] = at + 1;
            position[node] = at;
            parent[at as usize] = position[above];
            end[at as usize] = at + size;
            site[at as usize] = self.site[node];
        }
        for (node, _) in &mut ends {
            *node = if *node == ROOT { NO_STACK } else { position[*node as usize] };
        }
        drop((position, self.site));
        ends.sort_unstable_by_key(|&(node, _)| node);
        let mut ends_before = next;
        ends_before.fill(0);
        for &(node, _) in &ends {
            ends_before[node as usize + 1] += 1;
        }
        accumulate(&mut ends_before);
        let function = site.iter().map(|&site| functions.sites[site as usize].function).collect();
        Graph { parent, end, function, site, ends, ends_before, by_function: OnceLock::new() }
    }
}

impl Graph {
    pub(crate) fn of(engine: &Engine) -> Self {
        let (stacks, functions) = (&engine.trace().stacks, engine.functions());
        let mut draft = Draft::new(stacks.nodes().len() + 1);
        let mut node_of_stack = Vec::with_capacity(stacks.nodes().len());
        node_of_stack.push(ROOT);
        for stack in &stacks.nodes()[1..] {
            let caller = node_of_stack[stack.parent.index()];
            node_of_stack
                .push(functions.site_range(stack.frame).fold(caller, |above, site| draft.add(above, site)));
        }
        let ends = engine.slots().stacks.iter().map(|stack| node_of_stack[stack.index()]).zip(0..).collect();
        drop(node_of_stack);
        draft.into_graph(ends, functions)
    }

    pub(crate) fn shaped(&self, shape: &Shape, functions: &Functions) -> Self {
        let focus = functions.mask(&shape.focus);
        let mut hidden = functions.mask(&shape.hidden_functions);
        for function in functions.ids() {
            hidden[function.index()] |= shape.hidden_modules.contains(&functions.module(function));
        }
        let mut draft = Draft::new(self.len());
        let mut moved_to = vec![ROOT; self.len()];
        let mut focused_until = if shape.focus.is_empty() { Node::MAX } else { ROOT };
        let mut on_stack_until = vec![ROOT; hidden.len()];
        for node in NO_STACK + 1..self.len() as Node {
            let (function, end) = (self.function(node), self.end(node));
            if focus[function.index()] {
                focused_until = focused_until.max(end);
            }
            let above = moved_to[self.parent(node) as usize];
            let is_recursive = node < on_stack_until[function.index()];
            on_stack_until[function.index()] = on_stack_until[function.index()].max(end);
            let earlier_call = || {
                std::iter::successors(Some(above), |&at| Some(draft.parent[at as usize]))
                    .take_while(|&at| at != ROOT)
                    .find(|&at| functions.sites[draft.site[at as usize] as usize].function == function)
            };
            moved_to[node as usize] = if node >= focused_until || hidden[function.index()] {
                above
            } else {
                let folded = (shape.fold_recursion && is_recursive).then(earlier_call).flatten();
                folded.unwrap_or_else(|| draft.add(above, self.site[node as usize]))
            };
        }
        let ends = self.ends.iter().map(|&(node, slot)| (moved_to[node as usize], slot)).collect();
        drop(moved_to);
        draft.into_graph(ends, functions)
    }

    pub(super) fn len(&self) -> usize {
        self.parent.len()
    }

    pub(super) fn parent(&self, node: Node) -> Node {
        self.parent[node as usize]
    }

    pub(super) fn end(&self, node: Node) -> Node {
        self.end[node as usize]
    }

    pub(super) fn ends_before(&self, node: Node) -> usize {
        self.ends_before[node as usize] as usize
    }

    pub(super) fn function(&self, node: Node) -> FunctionId {
        self.function[node as usize]
    }

    pub(super) fn site<'a>(&self, node: Node, functions: &'a Functions) -> &'a super::Site {
        &functions.sites[self.site[node as usize] as usize]
    }

    pub(super) fn children(&self, node: Node) -> impl Iterator<Item = Node> {
        let inside = move |child: Node| (child < self.end(node)).then_some(child);
        std::iter::successors(inside(node + 1), move |&child| inside(self.end(child)))
    }

    /// The node and its callers, innermost first.
    pub(super) fn to_root(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&at| Some(self.parent(at))).take_while(|&at| at != ROOT)
    }

    /// The nodes of a function, in preorder.
    pub(super) fn nodes_of(&self, function: FunctionId, functions: &Functions) -> &[Node] {
        let index = self.by_function.get_or_init(|| {
            let mut starts = vec![0; functions.ids().len() + 2];
            for function in &self.function[1..] {
                starts[function.index() + 2] += 1;
            }
            accumulate(&mut starts);
            let mut nodes = vec![ROOT; self.len() - 1];
            for (node, function) in (0..).zip(&self.function).skip(1) {
                let next = &mut starts[function.index() + 1];
                nodes[*next as usize] = node;
                *next += 1;
            }
            ByFunction { nodes, starts }
        });
        &index.nodes[index.starts[function.index()] as usize..index.starts[function.index() + 1] as usize]
    }

    /// For each slot, whether its stack holds a function that `mask` has.
    pub(super) fn slots_through(&self, mask: &[bool]) -> Vec<bool> {
        let mut holds = vec![false; self.ends.len()];
        let mut node = ROOT + 1;
        while let Some(skipped) =
            self.function[node as usize..].iter().position(|function| mask[function.index()])
        {
            let found = node + skipped as Node;
            node = self.end(found);
            for &(_, slot) in &self.ends[self.ends_before(found)..self.ends_before(node)] {
                holds[slot as usize] = true;
            }
        }
        holds
    }
}

fn accumulate(counts: &mut [u32]) {
    let mut sum = 0;
    for count in counts {
        sum += *count;
        *count = sum;
    }
}
