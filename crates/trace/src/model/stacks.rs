//! Frames, and the prefix tree that stores each stack once.

use std::ops::Index;

use super::ModuleId;
use super::table::{Id, Interned, id};

id!(FrameId(u32));
id! {
    /// A node of the prefix tree, standing for the path from the root to it. A parent's id is lower
    /// than its children's.
    StackId(u32)
}

impl FrameId {
    /// The outermost frame of a stack whose real outer frames are missing.
    pub const TRUNCATED: Self = Self(0);
}

impl StackId {
    /// No frames: the root of the tree, and the stack of a record that has none.
    pub const EMPTY: Self = Self(0);
    /// Only [`FrameId::TRUNCATED`]: the node under which cut stacks hang.
    pub const TRUNCATED: Self = Self(1);
}

/// A place in the code. For a caller it is the return address less one, which lies inside the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub module: ModuleId,
    /// Its meaning depends on the [`ModuleKind`](super::ModuleKind).
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackNode {
    /// The stack of the callers.
    pub parent: StackId,
    /// The innermost frame. Meaningless for [`StackId::EMPTY`].
    pub frame: FrameId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stacks {
    pub(crate) nodes: Interned<StackId, StackNode>,
    /// Reserved stacks, each with the stack that it turned out to be.
    pub(crate) completions: Vec<(StackId, StackId)>,
}

const CUT: StackNode = StackNode { parent: StackId::EMPTY, frame: FrameId::TRUNCATED };

impl Default for Stacks {
    fn default() -> Self {
        let empty = StackNode { parent: StackId::EMPTY, frame: FrameId(u32::MAX) };
        Self { nodes: [empty, CUT].into_iter().collect(), completions: Vec::new() }
    }
}

impl Index<StackId> for Stacks {
    type Output = StackNode;

    #[inline]
    fn index(&self, stack: StackId) -> &StackNode {
        &self.nodes[stack]
    }
}

impl Stacks {
    /// All nodes by id, starting with [`StackId::EMPTY`].
    pub fn nodes(&self) -> &[StackNode] {
        self.nodes.rows()
    }

    /// The stack in which `parent` calls `frame`.
    #[inline]
    pub fn child(&mut self, parent: StackId, frame: FrameId) -> StackId {
        // The new frames of a stack get ids in a row, so most children are found without the table.
        let (node, next) = (StackNode { parent, frame }, parent.index() + 1);
        match self.nodes().get(next) {
            Some(&first) if first == node => StackId::new(next),
            Some(_) => self.nodes.intern_among(node, |index, node| node.parent.index() + 1 != index),
            None => self.nodes.push(node),
        }
    }

    /// The stack that goes on from `parent` through `frames`, outermost first.
    pub fn extend(&mut self, parent: StackId, frames: impl IntoIterator<Item = FrameId>) -> StackId {
        frames.into_iter().fold(parent, |stack, frame| self.child(stack, frame))
    }

    /// The frames of a stack, innermost first.
    pub fn frames(&self, mut stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::from_fn(move || {
            let node = (stack != StackId::EMPTY).then(|| self[stack])?;
            stack = node.parent;
            Some(node.frame)
        })
    }

    /// An id for a stack whose frames come later. It reads as truncated until it is completed.
    pub fn reserve(&mut self) -> StackId {
        self.nodes.push(CUT)
    }

    /// Says what a reserved stack is. `stack` is not itself a reserved one.
    pub fn complete(&mut self, reserved: StackId, stack: StackId) {
        self.completions.push((reserved, stack));
    }

    /// For each stack id, whether the stack is cut.
    pub fn truncated(&self) -> Vec<bool> {
        let mut truncated = vec![false];
        for node in &self.nodes()[1..] {
            truncated.push(node.frame == FrameId::TRUNCATED || truncated[node.parent.index()]);
        }
        truncated
    }

    /// For each stack id, the id to use in its place; `None` if all stay.
    pub(super) fn completed_ids(&self) -> Option<Vec<StackId>> {
        (!self.completions.is_empty()).then(|| {
            let mut ids: Vec<StackId> = self.nodes.iter().map(|(id, _)| id).collect();
            for &(reserved, stack) in &self.completions {
                ids[reserved.index()] = stack;
            }
            ids
        })
    }
}
