//! Names, inlined calls and lines from the table that Go's runtime reads, which stripping leaves in.
//!
//! The layouts are those of Go 1.20 and later, in `runtime/symtab.go`.

mod module_data;

use std::fs::File;
use std::ops::Range;

use tracesift_trace::varint::{Cursor, unzigzag};

use self::module_data::ModuleData;
use crate::bytes::{leading, number, text_at, u32_at};
use crate::chain::{Chain, Location};

/// Far more calls than Go inlines into one another.
const MAX_INLINED: usize = 1000;

// Offsets in a function's record.
const NAME: usize = 4;
const FILE_TABLE: usize = 20;
const LINE_TABLE: usize = 24;
const TABLE_COUNT: usize = 28;
const UNIT: usize = 32;
const FLAGS: usize = 41;
const DATA_COUNT: usize = 43;
const TABLES: usize = 44;

/// Which of a function's further tables numbers the inlined calls, and which of its data lists them.
const INLINE_TABLE: usize = 2;
const INLINE_DATA: usize = 3;

struct Table<'a> {
    module: ModuleData<'a>,
    /// Steps in the tables count in these.
    instruction_bytes: u64,
    count: usize,
    names: &'a [u8],
    units: &'a [u8],
    files: &'a [u8],
    steps: &'a [u8],
    functions: &'a [u8],
}

/// Replaces the chain of each address that is in Go code.
pub fn complete(binary: &object::File, addresses: &[u64], chains: &mut [Chain]) {
    let Some(table) = ModuleData::find(binary).and_then(Table::new) else { return };
    for (&address, chain) in addresses.iter().zip(chains) {
        if let Some(found) = table.chain(address) {
            *chain = found;
        }
    }
}

/// A function of Go's runtime whose caller is not where its unwind table says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackEdge {
    /// A stack begins with it.
    Start,
    /// It moves to another stack, and its frame pointer leads back.
    Switch,
}

/// The virtual addresses of such functions. Empty for a file that is not Go's.
pub fn stack_edges(file: &File) -> Vec<(Range<u64>, StackEdge)> {
    const OUTERMOST: u8 = 1;
    const WRITES_STACK_POINTER: u8 = 2;
    let contents = crate::mapped::map(file);
    let binary = contents.as_ref().and_then(|contents| object::File::parse(&contents[..]).ok());
    let Some(table) = binary.as_ref().and_then(ModuleData::find).and_then(Table::new) else {
        return Vec::new();
    };
    let edge = |index| {
        let function = table.function(index)?;
        let flags = function.get(FLAGS).filter(|&flags| flags & (OUTERMOST | WRITES_STACK_POINTER) != 0)?;
        // These two leave the goroutine for good, and clear the frame pointer.
        let leaves = matches!(
            text_at(table.names, u32_at(function, NAME)? as usize)?,
            "runtime.mcall" | "runtime.morestack"
        );
        let address = |index| table.module.text.checked_add(table.start(index)?.into());
        let kind = if flags & OUTERMOST != 0 || leaves { StackEdge::Start } else { StackEdge::Switch };
        Some((address(index)?..address(index + 1)?, kind))
    };
    (0..table.count).filter_map(edge).collect()
}

impl<'a> Table<'a> {
    fn new(module: ModuleData<'a>) -> Option<Self> {
        let (all, word_bytes) = (module.table, module.word_bytes);
        let word = |index: usize| usize::try_from(number(all, 8 + index * word_bytes, word_bytes)?).ok();
        let part = |index| all.get(word(index)?..);
        Some(Self {
            module,
            instruction_bytes: number(all, 6, 1).filter(|&bytes| bytes > 0)?,
            count: word(0)?.min(all.len()),
            names: part(3)?,
            units: part(4)?,
            files: part(5)?,
            steps: part(6)?,
            functions: part(7)?,
        })
    }

    /// One more than there are functions gives the end of the last.
    fn start(&self, index: usize) -> Option<u32> {
        u32_at(self.functions, 8 * index)
    }

    fn function(&self, index: usize) -> Option<&'a [u8]> {
        self.functions.get(u32_at(self.functions, 8 * index + 4).filter(|_| index < self.count)? as usize..)
    }

    fn chain(&self, address: u64) -> Option<Chain> {
        let place = u32::try_from(address.checked_sub(self.module.text)?).ok()?;
        let index = leading(self.count + 1, |index| self.start(index) <= Some(place)).checked_sub(1)?;
        let function = self.function(index)?;
        let mut offset = place.checked_sub(u32_at(function, 0)?)?;
        let mut chain = Chain::new();
        while let Some(call) = self.inlined_call(function, offset).filter(|_| chain.len() < MAX_INLINED) {
            chain.push(self.location(function, u32_at(call, 4)?, offset)?);
            offset = u32_at(call, 8)?;
        }
        chain.push(self.location(function, u32_at(function, NAME)?, offset)?);
        chain.reverse();
        Some(chain)
    }

    fn location(&self, function: &[u8], name: u32, offset: u32) -> Option<Location> {
        let file = self.value(function, FILE_TABLE, offset)? as usize;
        let file = u32_at(self.units, 4 * (u32_at(function, UNIT)? as usize + file))?;
        Some(Location {
            function: text_at(self.names, name as usize)?.into(),
            file: text_at(self.files, file as usize).map(Into::into),
            line: self.value(function, LINE_TABLE, offset)?,
        })
    }

    fn inlined_call(&self, function: &[u8], offset: u32) -> Option<&'a [u8]> {
        let tables = u32_at(function, TABLE_COUNT)? as usize;
        if tables <= INLINE_TABLE || usize::from(*function.get(DATA_COUNT)?) <= INLINE_DATA {
            return None;
        }
        let index = self.value(function, TABLES + 4 * INLINE_TABLE, offset)? as usize;
        let list = u32_at(function, TABLES + 4 * (tables + INLINE_DATA))? as usize;
        self.module.function_data.get(list + 16 * index..)
    }

    /// What one of a function's tables holds for an offset in its code. A table is pairs of a change in
    /// the value and the length for which that holds.
    fn value(&self, function: &[u8], table: usize, offset: u32) -> Option<u32> {
        let start = u32_at(function, table).filter(|&start| start != 0)?;
        let (mut input, mut value, mut end) = (Cursor(self.steps.get(start as usize..)?), -1_i64, 0_u64);
        while end <= offset.into() {
            value = value.checked_add(unzigzag(input.number().filter(|&change| change != 0 || end == 0)?))?;
            end = end.saturating_add(input.number()?.saturating_mul(self.instruction_bytes));
        }
        value.try_into().ok()
    }
}
