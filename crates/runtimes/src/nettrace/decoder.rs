//! Decodes a stream that comes in pieces.

use tracesift_trace::Loss;

use super::blocks::{self, Blocks, Header, Kind};
use super::stream::{Item, State};
use crate::code::Damaged;

/// The runtime's blocks have 100 KB.
const MAX_BLOCK_BYTES: usize = 16 << 20;
/// For the descriptions and stacks that later events may refer to.
const MAX_KEPT_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Decoder {
    origin_ns: u64,
    received: usize,
    unread: Vec<u8>,
    /// `None` until the header has come.
    started: Option<(Header, State)>,
    /// The sizes of the blocks that are kept for good, and of those kept until a sequence point.
    kept: [usize; 2],
}

impl Decoder {
    /// Times will count from this reading of the clock that stamps the events.
    pub fn since(origin_ns: u64) -> Self {
        Self { origin_ns, ..Self::default() }
    }

    /// Gives each event that these bytes complete.
    pub fn push(&mut self, bytes: &[u8], mut visit: impl FnMut(Item<'_, '_>)) -> Result<(), Damaged> {
        self.received += bytes.len();
        self.unread.extend_from_slice(bytes);
        let mut left = self.unread.len();
        if self.started.is_none()
            && let Ok((header, blocks)) = blocks::open(&self.unread)
        {
            let first_tick = (u128::from(self.origin_ns) * u128::from(header.hz) / 1_000_000_000) as u64;
            (left, self.started) =
                (blocks.unread(), Some((header, State::new(Header { first_tick, ..header }))));
        }
        if let Some((header, state)) = &mut self.started {
            let mut blocks = Blocks::resume(header, &self.unread[self.unread.len() - left..], self.received);
            while let Some((kind, block)) = blocks.next_whole() {
                match kind {
                    Kind::Metadata | Kind::Threads => self.kept[0] += block.rest.len(),
                    Kind::Stacks => self.kept[1] += block.rest.len(),
                    Kind::SequencePoint => self.kept[1] = 0,
                    _ => {}
                }
                state.block(kind, block, &mut visit);
            }
            left = blocks.unread();
        }
        self.unread.drain(..self.unread.len() - left);
        let fits = left <= MAX_BLOCK_BYTES && self.kept[0] + self.kept[1] <= MAX_KEPT_BYTES;
        if fits { Ok(()) } else { Err(Damaged("it is not a .nettrace stream")) }
    }

    /// The events that the runtime is now known to have dropped.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        self.started.as_mut().map_or(Vec::new(), |(_, state)| std::mem::take(&mut state.outcome.losses))
    }

    /// Whether the stream's closing mark has come.
    pub fn has_ended(&self) -> bool {
        self.started.as_ref().is_some_and(|(_, state)| state.outcome.has_end)
    }
}
