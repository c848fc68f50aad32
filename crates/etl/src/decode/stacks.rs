//! Stack records. An event's stack comes after it, in a kernel half and a user half.

use super::hook;
use crate::bytes::Fields;
use crate::record::{Record, item};

#[inline]
pub fn is_kernel_address(address: u64, pointer_size: usize) -> bool {
    address >> (8 * pointer_size - 1) != 0
}

/// Code addresses, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addresses<'a>(pub(crate) Fields<'a>);

impl<'a> Addresses<'a> {
    /// The stack that an event carries as an extended item.
    pub fn attached(record: &Record<'a>) -> Option<Self> {
        record.items().find_map(|(kind, data)| {
            let pointer_size = match kind {
                item::STACK_32 => 4,
                item::STACK_64 => 8,
                _ => return None,
            };
            Some(Self(Fields { rest: data.get(8..)?, pointer_size }))
        })
    }

    /// The stack in the runtime's stack event.
    pub fn of_clr_event(mut fields: Fields<'a>) -> Option<Self> {
        let length = fields.skip(4)?.u32()? as usize * fields.pointer_size;
        Some(Self(Fields { rest: &fields.rest[..length.min(fields.rest.len())], ..fields }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.rest.len() < self.0.pointer_size
    }

    /// The kernel frames, and the user frames that called them.
    #[inline]
    pub fn halves(self) -> (Self, Self) {
        let Fields { rest, pointer_size } = self.0;
        let in_kernel =
            |address: Option<u64>| address.is_some_and(|address| is_kernel_address(address, pointer_size));
        let kernel_len = if in_kernel({ self }.next_back()) && in_kernel({ self }.next()) {
            rest.len()
        } else {
            self.take_while(|&address| in_kernel(Some(address))).count() * pointer_size
        };
        let (kernel, user) = rest.split_at(kernel_len);
        (Self(Fields { rest: kernel, pointer_size }), Self(Fields { rest: user, pointer_size }))
    }
}

impl Iterator for Addresses<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.0.pointer()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.0.rest.len() / self.0.pointer_size;
        (count, Some(count))
    }
}

impl ExactSizeIterator for Addresses<'_> {}

impl DoubleEndedIterator for Addresses<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u64> {
        let last_at = self.0.rest.len().checked_sub(self.0.pointer_size)? & !(self.0.pointer_size - 1);
        Fields { rest: self.0.rest.split_off(last_at..)?, ..self.0 }.pointer()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum WalkFrames<'a> {
    Listed(Addresses<'a>),
    /// The next definition of this key gives the frames.
    Key(u64),
}

/// One half of a stack, or both.
#[derive(Clone, Copy, Debug)]
pub struct Walk<'a> {
    /// The time of the event that the stack belongs to.
    pub event_time: u64,
    pub pid: u32,
    pub tid: u32,
    hook: u16,
    frames: Fields<'a>,
}

impl<'a> Walk<'a> {
    #[inline]
    pub(super) fn parse(hook: u16, mut fields: Fields<'a>) -> Option<Self> {
        Some(Self { event_time: fields.u64()?, pid: fields.u32()?, tid: fields.u32()?, hook, frames: fields })
    }

    /// The frames of both halves, unless a key stands for them.
    #[inline]
    pub(crate) fn listed(&self) -> Option<Addresses<'a>> {
        (self.hook == hook::STACK).then_some(Addresses(self.frames))
    }

    /// The kernel half and the user half.
    #[inline(always)]
    pub fn halves(&self) -> [Option<WalkFrames<'a>>; 2] {
        let key = { self.frames }.pointer().map(WalkFrames::Key);
        match self.hook {
            hook::STACK => {
                let (kernel, user) = Addresses(self.frames).halves();
                let listed = |half: Addresses<'a>| (!half.is_empty()).then_some(WalkFrames::Listed(half));
                [listed(kernel), listed(user)]
            }
            0x1825 => [key, None],
            _ => [None, key],
        }
    }
}
