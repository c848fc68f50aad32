//! What was mapped where, and when.

use std::collections::{BTreeMap, VecDeque};

use crate::{Frame, ModuleId};

/// A range of addresses that holds a module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    /// The module-relative address of `start`.
    pub offset: u64,
    pub module: ModuleId,
}

impl Mapping {
    /// The frame at an address of this mapping.
    pub fn frame(&self, address: u64) -> Frame {
        Frame { module: self.module, address: self.offset.wrapping_add(address - self.start) }
    }

    fn slice(&self, start: u64, end: u64) -> Self {
        Self { start, end, offset: self.frame(start).address, module: self.module }
    }
}

#[derive(Clone, Copy, Debug)]
struct Mapped {
    mapping: Mapping,
    since_ns: u64,
}

#[derive(Debug, Default)]
pub(super) struct AddressSpace {
    /// By start address. They never overlap.
    current: BTreeMap<u64, Mapped>,
    /// What is gone, with the time at which it went, oldest first. Some stacks arrive after that.
    retired: VecDeque<(Mapped, u64)>,
    /// Rises whenever an address that was mapped stops meaning what it did.
    pub(super) generation: u64,
}

impl AddressSpace {
    pub(super) fn forked(&self) -> Self {
        Self { current: self.current.clone(), ..Self::default() }
    }

    pub(super) fn rename(&mut self, old: ModuleId, new: ModuleId) {
        let modules = self.current.values_mut().map(|mapped| &mut mapped.mapping.module);
        modules.filter(|module| **module == old).for_each(|module| *module = new);
    }

    pub(super) fn map(&mut self, time_ns: u64, mapping: Mapping) {
        let repeated = self.current.get(&mapping.start).is_some_and(|old| old.mapping == mapping);
        if mapping.start < mapping.end && !repeated {
            self.unmap(time_ns, mapping.start, mapping.end);
            self.current.insert(mapping.start, Mapped { mapping, since_ns: time_ns });
        }
    }

    pub(super) fn unmap(&mut self, time_ns: u64, start: u64, end: u64) {
        while start < end
            && let Some((_, &old)) = self.current.range(..end).next_back()
            && old.mapping.end > start
        {
            let part = |start, end| Mapped { mapping: old.mapping.slice(start, end), ..old };
            self.current.remove(&old.mapping.start);
            if old.mapping.start < start {
                self.current.insert(old.mapping.start, part(old.mapping.start, start));
            }
            if end < old.mapping.end {
                self.current.insert(end, part(end, old.mapping.end));
            }
            self.retired.push_back((part(start.max(old.mapping.start), end.min(old.mapping.end)), time_ns));
            self.generation += 1;
        }
    }

    pub(super) fn find(&self, time_ns: u64, address: u64) -> Option<Mapping> {
        let holds = |old: &&Mapped| {
            old.since_ns <= time_ns && (old.mapping.start..old.mapping.end).contains(&address)
        };
        let current = self.current.range(..=address).next_back().map(|(_, mapped)| mapped).filter(holds);
        let retired = || {
            let first = self.retired.partition_point(|&(_, until_ns)| until_ns <= time_ns);
            self.retired.range(first..).map(|(mapped, _)| mapped).find(holds)
        };
        current.or_else(retired).map(|mapped| mapped.mapping)
    }

    pub(super) fn forget_before(&mut self, time_ns: u64) {
        self.retired.drain(..self.retired.partition_point(|&(_, until_ns)| until_ns < time_ns));
    }
}
