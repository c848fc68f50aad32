//! Joins the halves of stacks, and finds the stack of an event.
//!
//! A kernel half is logged at once. The user half is logged when the thread next leaves the kernel, and
//! then serves every event since it entered. Either half can be a key that a later record defines.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Moment, Task};
use crate::bytes::Fields;
use crate::decode::{Addresses, Walk, WalkFrames};

/// A list of addresses, or the promise of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Half(NonZeroU32);

impl Half {
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Halves {
    pub kernel: Option<Half>,
    pub user: Option<Half>,
}

impl Halves {
    #[inline]
    pub fn to_bits(self) -> u64 {
        let bits = |half: Option<Half>| u64::from(half.map_or(0, |half| half.0.get()));
        bits(self.kernel) | bits(self.user) << 32
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        let half = |bits: u64| NonZeroU32::new(bits as u32).map(Half);
        Self { kernel: half(bits), user: half(bits >> 32) }
    }
}

#[derive(Clone, Copy, Debug)]
enum Content {
    Promised,
    Same(Half),
    Listed { start: usize, len: u16, pointer_size: u8 },
}

#[derive(Debug, Default)]
struct ThreadWalks {
    /// By the time of the event.
    stacks: Vec<(u64, Halves)>,
    owed_user_half: Option<Half>,
    /// Where the last search ended. Events are resolved in time order.
    hint: usize,
}

#[derive(Debug, Default)]
pub(super) struct Walks {
    halves: Vec<Content>,
    bytes: Vec<u8>,
    by_content: HashTable<(u64, Half)>,
    keys: FxHashMap<u64, Half>,
    threads: Vec<ThreadWalks>,
    /// Idle threads share an id and tick together, so they go by processor.
    idle: Vec<ThreadWalks>,
}

impl Walks {
    #[inline]
    fn thread(&mut self, at: Moment) -> &mut ThreadWalks {
        match at.task {
            Task::IDLE => crate::slot(&mut self.idle, at.cpu.into()),
            Task(index) => crate::slot(&mut self.threads, index as usize),
        }
    }

    /// The halves that a stack record holds.
    #[inline]
    pub fn logged(&mut self, walk: &Walk<'_>) -> Halves {
        let mut half = |frames| match frames {
            WalkFrames::Listed(addresses) => self.intern(addresses),
            WalkFrames::Key(key) => {
                *self.keys.entry(key).or_insert_with(|| push(&mut self.halves, Content::Promised))
            }
        };
        let [kernel, user] = walk.halves();
        Halves { kernel: kernel.map(&mut half), user: user.map(half) }
    }

    /// Takes a thread's next stack record. A lone kernel half gets the promise of the user half.
    #[inline(always)]
    pub fn complete(&mut self, at: Moment, Halves { kernel, user }: Halves) -> Halves {
        let mut owed = self.thread(at).owed_user_half;
        if let Some(user) = user {
            owed.take().into_iter().for_each(|owed| self.halves[owed.index()] = Content::Same(user));
        } else if kernel.is_some() && owed.is_none() {
            owed = Some(push(&mut self.halves, Content::Promised));
        }
        self.thread(at).owed_user_half = owed;
        Halves { kernel, user: user.or(owed) }
    }

    /// Keeps a stack for the thread's event at that time. `logged` is as before [`Walks::complete`].
    pub fn add(&mut self, at: Moment, logged: Halves, completed: Halves) {
        let stacks = &mut self.thread(at).stacks;
        if stacks.last().is_none_or(|last| last.0 < at.time_ns) {
            return stacks.push((at.time_ns, completed));
        }
        let index = stacks.partition_point(|stack| stack.0 < at.time_ns);
        match stacks.get_mut(index).filter(|stack| stack.0 == at.time_ns) {
            Some((_, halves)) => {
                *halves =
                    Halves { kernel: halves.kernel.or(logged.kernel), user: logged.user.or(halves.user) }
            }
            None => stacks.insert(index, (at.time_ns, completed)),
        }
    }

    pub fn define(&mut self, key: u64, frames: Addresses<'_>) {
        if let Some(promise) = self.keys.remove(&key) {
            self.halves[promise.index()] = Content::Same(self.intern(frames));
        }
    }

    /// A stack that comes with its event.
    pub fn whole(&mut self, frames: Addresses<'_>) -> Halves {
        let halves: [Addresses<'_>; 2] = frames.halves().into();
        let [kernel, user] = halves.map(|half| (!half.is_empty()).then(|| self.intern(half)));
        Halves { kernel, user }
    }

    #[inline]
    fn intern(&mut self, Addresses(frames): Addresses<'_>) -> Half {
        let hash = FxBuildHasher.hash_one(frames.rest);
        let same = |&(known, half): &(u64, Half)| {
            let same_list = |Addresses(list): Addresses<'_>| {
                list.rest == frames.rest && list.pointer_size == frames.pointer_size
            };
            known == hash && self.addresses(half).is_some_and(same_list)
        };
        if let Some(&(_, half)) = self.by_content.find(hash, same) {
            return half;
        }
        let content = Content::Listed {
            start: self.bytes.len(),
            len: frames.rest.len() as u16,
            pointer_size: frames.pointer_size as u8,
        };
        self.bytes.extend_from_slice(frames.rest);
        let half = push(&mut self.halves, content);
        self.by_content.insert_unique(hash, (hash, half), |entry| entry.0);
        half
    }

    /// The halves that were logged for a thread's event.
    #[inline(always)]
    pub fn of(&mut self, at: Moment) -> Halves {
        let ThreadWalks { stacks, hint, .. } = self.thread(at);
        let earlier = |stack: &(u64, Halves)| stack.0 < at.time_ns;
        *hint += usize::from(stacks.get(*hint).is_some_and(earlier));
        let too_far = hint.checked_sub(1).is_some_and(|before| !stacks.get(before).is_some_and(earlier));
        if too_far || stacks.get(*hint).is_some_and(earlier) {
            *hint = stacks.partition_point(earlier);
        }
        stacks.get(*hint).filter(|stack| stack.0 == at.time_ns).map(|stack| stack.1).unwrap_or_default()
    }

    /// A sample's own stack. A user half that names its time comes before the one that was owed to it.
    #[inline(always)]
    pub fn joined(&mut self, own: Halves, at: Moment) -> Halves {
        let named = self.of(at).user;
        let is_owed = |half: Half| !matches!(self.halves[half.index()], Content::Listed { .. });
        if named.is_some() && own.user.is_some_and(is_owed) { Halves { user: named, ..own } } else { own }
    }

    /// The one id of all halves with these addresses, or the promise that they still wait for.
    #[inline]
    pub fn settled(&self, mut half: Half) -> Half {
        while let Content::Same(other) = self.halves[half.index()] {
            half = other;
        }
        half
    }

    /// The addresses of a settled half, unless they are still to come.
    #[inline(always)]
    pub fn addresses(&self, half: Half) -> Option<Addresses<'_>> {
        let Content::Listed { start, len, pointer_size } = self.halves[half.index()] else { return None };
        Some(Addresses(Fields {
            rest: &self.bytes[start..][..len.into()],
            pointer_size: pointer_size.into(),
        }))
    }

    pub fn forget_before(&mut self, time_ns: u64) {
        for ThreadWalks { stacks, .. } in self.threads.iter_mut().chain(&mut self.idle) {
            *stacks = stacks.split_off(stacks.partition_point(|stack| stack.0 < time_ns));
        }
    }
}

fn push(halves: &mut Vec<Content>, content: Content) -> Half {
    halves.push(content);
    Half(NonZeroU32::new(halves.len() as u32).expect("fewer halves than ids"))
}
