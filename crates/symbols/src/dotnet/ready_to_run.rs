//! Finds the method at an address of a ReadyToRun image.
//!
//! A method is one runtime function, then one for each of its exception handlers.

use std::ops::Range;

use super::assembly::Assembly;
use super::entry_points::{self, Entry};
use super::il_map::IlMap;
use super::native_format::{SparseArray, unsigned};
use crate::bytes::{leading, number, u32_at};

const RUNTIME_FUNCTIONS: u32 = 102;
const PLAIN_METHODS: u32 = 103;
const DEBUG_INFO: u32 = 105;
const IMPORT_THUNKS: u32 = 106;
const INSTANCES: u32 = 109;
const HOT_AND_COLD: u32 = 120;

/// x86-64 on Windows, Linux and macOS. Only there does a runtime function say where it ends.
const X86_64: [u16; 3] = [0x8664, 0x8664 ^ 0x7B79, 0x8664 ^ 0x4644];

pub enum Place {
    /// `entry` numbers the method's first runtime function, which `offset` counts from.
    Method {
        row: u32,
        entry: usize,
        offset: u32,
    },
    ImportThunk,
}

pub struct ReadyToRun<'a> {
    version: u64,
    functions: &'a [u8],
    function_bytes: usize,
    /// Sorted.
    entries: Vec<Entry>,
    thunks: Range<u32>,
    debug_info: SparseArray<'a>,
}

impl<'a> ReadyToRun<'a> {
    /// Fails unless every entry is understood, or a method's code would pass for a handler of another.
    pub fn parse(assembly: &Assembly<'a>) -> Option<Self> {
        let header = assembly.native_header()?;
        let sections = header.get(16..)?.as_chunks::<12>().0.get(..u32_at(header, 12)? as usize)?;
        let range = |kind| {
            let section = sections.iter().find(|section| u32_at(*section, 0) == Some(kind))?;
            u32_at(section, 4).and_then(|start| Some(start..start.checked_add(u32_at(section, 8)?)?))
        };
        let section = |kind| range(kind).and_then(|range| assembly.at(range.start)?.get(..range.len()));
        let mut entries = entry_points::plain(section(PLAIN_METHODS)?)?;
        entries.extend(section(INSTANCES).map_or(Some(Vec::new()), entry_points::instances)?);
        // Cold parts lie after all the rest, and stay unnamed.
        entries.extend(
            section(HOT_AND_COLD).and_then(|pairs| u32_at(pairs, 0)).map(|cold| (cold as usize, None)),
        );
        entries.sort_unstable();
        Some(Self {
            version: number(header, 4, 2)?,
            functions: section(RUNTIME_FUNCTIONS)?,
            function_bytes: if X86_64.contains(&assembly.machine()?) { 12 } else { 8 },
            entries,
            thunks: range(IMPORT_THUNKS).unwrap_or_default(),
            debug_info: section(DEBUG_INFO).and_then(SparseArray::parse).unwrap_or_default(),
        })
    }

    fn start(&self, function: usize) -> Option<u32> {
        u32_at(self.functions, function * self.function_bytes)
    }

    fn end(&self, function: usize) -> Option<u32> {
        if self.function_bytes == 12 {
            u32_at(self.functions, function * 12 + 4)
        } else {
            self.start(function + 1)
        }
    }

    pub fn place(&self, address: u32) -> Option<Place> {
        if self.thunks.contains(&address) {
            return Some(Place::ImportThunk);
        }
        let count = self.functions.len() / self.function_bytes;
        let function = leading(count, |index| self.start(index) <= Some(address)).checked_sub(1)?;
        let up_to = self.entries.partition_point(|entry| entry.0 <= function);
        let &(entry, row) = self.entries[..up_to].last().filter(|_| Some(address) < self.end(function))?;
        Some(Place::Method { row: row?, entry, offset: address.checked_sub(self.start(entry)?)? })
    }

    pub fn il_map(&self, entry: usize) -> Option<IlMap> {
        let (all, element) = (self.debug_info.body, self.debug_info.get(entry)?);
        let mut rest = element;
        // Methods with equal information share the first one's.
        let shared = match unsigned(&mut rest)? as usize {
            0 => rest,
            distance => &all[(all.len() - element.len()).checked_sub(distance)?..],
        };
        IlMap::of_precompiled(shared, self.version)
    }
}
