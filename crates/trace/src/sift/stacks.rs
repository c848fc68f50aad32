//! The chunks of the prefix tree. A frame calls few others, so a node names its frame by its place among those.

use std::io;

use super::columns::{Column, FULL_ROWS, Payload, Table, id};
use super::{Chunk, ChunkKind};
use crate::{FrameId, Id, StackId, StackNode, Trace};

pub(super) const STACKS: ChunkKind = *b"STAK";

/// A frame that is no known callee, and above or else below the highest so far.
const ABOVE: u64 = 0;
const BELOW: u64 = 1;
const FIRST_CALLEE: u64 = 2;
/// With these, every code is one byte.
const MOST_CALLEES: usize = 62;

/// What the nodes of a file have shown so far.
#[derive(Default)]
pub(super) struct Callees {
    /// For the empty stack and then each frame, in the order of their first use.
    by_caller: Vec<Vec<FrameId>>,
    highest: u64,
}

impl Callees {
    #[inline]
    fn of(&mut self, parent: StackId, nodes: &[StackNode]) -> (&mut Vec<FrameId>, &mut u64) {
        let index = if parent == StackId::EMPTY { 0 } else { nodes[parent.index()].frame.index() + 1 };
        if self.by_caller.len() <= index {
            self.by_caller.resize(index + 1, Vec::new());
        }
        (&mut self.by_caller[index], &mut self.highest)
    }

    /// Encodes the nodes from `first` on.
    pub fn encode(&mut self, nodes: &[StackNode], first: usize, out: &mut Vec<Chunk>) -> io::Result<()> {
        for (rows, first) in nodes[first..].chunks(FULL_ROWS).zip((first..).step_by(FULL_ROWS)) {
            let [mut codes, mut parents, mut above, mut below]: [Column; 4] = Default::default();
            for (&StackNode { parent, frame }, id) in rows.iter().zip(first..) {
                let ((callees, highest), number) = (self.of(parent, nodes), u64::from(frame.0));
                let code = match callees.iter().position(|&callee| callee == frame) {
                    Some(place) => FIRST_CALLEE + place as u64,
                    None if number > *highest => {
                        above.put(number - std::mem::replace(highest, number));
                        ABOVE
                    }
                    None => {
                        below.put(*highest - number);
                        BELOW
                    }
                };
                if code < FIRST_CALLEE {
                    remember(callees, frame);
                }
                let follows_parent = parent.index() + 1 == id;
                codes.put(code << 1 | u64::from(follows_parent));
                if !follows_parent {
                    parents.put(parent.0.into());
                }
            }
            out.push(Table::of(rows.len(), [codes, parents, above, below]).chunk(STACKS)?);
        }
        Ok(())
    }

    pub fn decode(&mut self, payload: Payload, trace: &mut Trace) -> Option<()> {
        let Table { rows, columns: [mut codes, mut parents, mut above, mut below], .. } = payload.table()?;
        let nodes = &mut trace.stacks.nodes;
        for _ in 0..rows {
            let code = codes.take()?;
            let parent =
                if code & 1 == 1 { StackId::new(nodes.len() - 1) } else { id(parents.take()?, nodes.len())? };
            let (callees, highest) = self.of(parent, nodes.rows());
            let mut new = |number| id(number, trace.frames.len()).inspect(|&frame| remember(callees, frame));
            let frame = match code >> 1 {
                ABOVE => {
                    *highest = highest.checked_add(above.take()?)?;
                    new(*highest)?
                }
                BELOW => new(highest.checked_sub(below.take()?)?)?,
                code => *callees.get(usize::try_from(code - FIRST_CALLEE).ok()?)?,
            };
            nodes.push(StackNode { parent, frame });
        }
        Some(())
    }
}

fn remember(callees: &mut Vec<FrameId>, frame: FrameId) {
    if callees.len() < MOST_CALLEES {
        callees.push(frame);
    }
}
