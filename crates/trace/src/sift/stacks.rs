//! The chunks of the prefix tree. A frame calls few others, so a node names its frame by its place among those.

use std::io;
use std::ops::Range;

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
    /// For the empty stack and then each frame, where its callees are in `lists`.
    by_caller: Vec<Range<u32>>,
    /// Each in the order of first use, with room up to a power of two. Many small lists would pin the heap.
    lists: Vec<FrameId>,
    highest: u64,
}

fn caller_index(parent: StackId, nodes: &[StackNode]) -> usize {
    if parent == StackId::EMPTY { 0 } else { nodes[parent.index()].frame.index() + 1 }
}

impl Callees {
    #[inline]
    fn of(&self, caller: usize) -> &[FrameId] {
        self.by_caller.get(caller).map_or(&[], |list| &self.lists[list.start as usize..list.end as usize])
    }

    fn remember(&mut self, caller: usize, frame: FrameId) {
        self.by_caller.resize(self.by_caller.len().max(caller + 1), 0..0);
        let list = &mut self.by_caller[caller];
        let count = list.len();
        if count == 0 || count.is_power_of_two() {
            let start = self.lists.len();
            self.lists.extend_from_within(list.start as usize..list.end as usize);
            self.lists.resize(start + (2 * count).max(1), frame);
            *list = start as u32..(start + count) as u32;
        }
        if count < MOST_CALLEES {
            self.lists[list.end as usize] = frame;
            list.end += 1;
        }
    }

    /// Encodes the nodes from `first` on.
    pub fn encode(&mut self, nodes: &[StackNode], first: usize, out: &mut Vec<Chunk>) -> io::Result<()> {
        for (rows, first) in nodes[first..].chunks(FULL_ROWS).zip((first..).step_by(FULL_ROWS)) {
            let [mut codes, mut parents, mut above, mut below]: [Column; 4] = Default::default();
            for (&StackNode { parent, frame }, id) in rows.iter().zip(first..) {
                let (caller, number) = (caller_index(parent, nodes), u64::from(frame.0));
                let code = match self.of(caller).iter().position(|&callee| callee == frame) {
                    Some(place) => FIRST_CALLEE + place as u64,
                    None if number > self.highest => {
                        above.put(number - std::mem::replace(&mut self.highest, number));
                        ABOVE
                    }
                    None => {
                        below.put(self.highest - number);
                        BELOW
                    }
                };
                if code < FIRST_CALLEE {
                    self.remember(caller, frame);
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
            let caller = caller_index(parent, nodes.rows());
            let frame = match code >> 1 {
                ABOVE => {
                    self.highest = self.highest.checked_add(above.take()?)?;
                    id(self.highest, trace.frames.len())?
                }
                BELOW => id(self.highest.checked_sub(below.take()?)?, trace.frames.len())?,
                code => *self.of(caller).get(usize::try_from(code - FIRST_CALLEE).ok()?)?,
            };
            if code >> 1 < FIRST_CALLEE {
                self.remember(caller, frame);
            }
            nodes.push(StackNode { parent, frame });
        }
        Some(())
    }
}
