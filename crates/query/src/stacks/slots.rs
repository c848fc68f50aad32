//! Numbers the stacks that records have, which are few among the nodes of the prefix tree.
//!
//! Sums by slot fit the processor's cache where sums by stack id do not, and that decides how fast
//! millions of samples are weighed. A slot is a stack's rank in a bit set, so the map fits as well.

use tracesift_trace::{Id, StackId, Trace};

const BLOCK: usize = u32::BITS as usize;

#[derive(Clone, Copy, Default)]
struct Block {
    is_used: u32,
    first_slot: u32,
}

pub(crate) struct Slots {
    blocks: Vec<Block>,
    /// The stack of each slot, in rising order.
    pub(crate) stacks: Vec<StackId>,
}

impl Slots {
    pub(crate) fn of(trace: &Trace) -> Self {
        let mut blocks = vec![Block::default(); trace.stacks.nodes().len().div_ceil(BLOCK)];
        let samples = trace.samples.iter().map(|sample| sample.stack);
        let others = trace
            .waits
            .iter()
            .map(|wait| wait.stack)
            .chain(trace.events.rows.iter().map(|event| event.stack));
        samples
            .chain(others)
            .for_each(|stack| blocks[stack.index() / BLOCK].is_used |= 1 << (stack.index() % BLOCK));
        let mut stacks = Vec::new();
        for (index, block) in blocks.iter_mut().enumerate() {
            block.first_slot = stacks.len() as u32;
            let bits = std::iter::successors(Some(block.is_used), |bits| Some(bits & bits.wrapping_sub(1)));
            stacks.extend(
                bits.take_while(|&bits| bits != 0)
                    .map(|bits| StackId::new(index * BLOCK + bits.trailing_zeros() as usize)),
            );
        }
        Self { blocks, stacks }
    }

    /// The slot of a stack that some record has.
    #[inline]
    pub(crate) fn of_stack(&self, stack: StackId) -> usize {
        let block = self.blocks[stack.index() / BLOCK];
        (block.first_slot + (block.is_used & ((1 << (stack.index() % BLOCK)) - 1)).count_ones()) as usize
    }
}
