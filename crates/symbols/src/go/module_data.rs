//! Finds the record in which Go's linker tells the runtime where its tables are.

use object::{Object, ObjectSection, RelocationTarget};
use rustc_hash::FxHashMap;

use crate::bytes::number;

const MAGIC: [u8; 6] = [0xF1, 0xFF, 0xFF, 0xFF, 0, 0];

// Words of the record.
const TABLE: u64 = 0;
const NAMES: u64 = 1;
const TEXT: u64 = 22;
const FUNCTION_DATA: u64 = 40;

#[derive(Clone, Copy)]
pub struct ModuleData<'a> {
    pub word_bytes: usize,
    pub table: &'a [u8],
    /// The address that the table's offsets of code count from.
    pub text: u64,
    pub function_data: &'a [u8],
}

impl<'a> ModuleData<'a> {
    /// No symbol leads to it in a stripped binary. It is the data that points to a table and its names.
    pub fn find(binary: &object::File<'a>) -> Option<Self> {
        binary.section_by_name(".go.buildinfo")?;
        let word_bytes = if binary.is_64() { 8 } else { 4 };
        let sections: Vec<(u64, &[u8])> =
            binary.sections().filter_map(|section| Some((section.address(), section.data().ok()?))).collect();
        let at = |address: u64| {
            let mut loaded = sections.iter().filter(|(start, _)| *start != 0);
            loaded.find_map(|(start, data)| {
                data.get(address.checked_sub(*start)? as usize..).filter(|rest| !rest.is_empty())
            })
        };
        // Some linkers leave the pointers of a position-independent binary to its relocations alone.
        let relocations = binary.dynamic_relocations().into_iter().flatten();
        let relative = relocations
            .filter(|(_, how)| how.target() == RelocationTarget::Absolute && !how.has_implicit_addend());
        let relocated: FxHashMap<u64, u64> =
            relative.map(|(place, how)| (place, how.addend() as u64)).collect();

        let holder = binary.section_by_name(".go.module").or_else(|| binary.section_by_name(".noptrdata"))?;
        let length = holder.data().ok()?.len() as u64;
        (0..length).step_by(word_bytes).find_map(|offset| {
            let word = |index: u64| {
                let place = holder.address().checked_add(offset + index * word_bytes as u64)?;
                relocated.get(&place).copied().or_else(|| number(at(place)?, 0, word_bytes))
            };
            let table = at(word(TABLE)?).filter(|table| table.starts_with(&MAGIC))?;
            let names = word(TABLE)?.checked_add(number(table, 8 + 3 * word_bytes, word_bytes)?)?;
            let text = word(TEXT).filter(|_| word(NAMES) == Some(names))?;
            Some(Self { word_bytes, table, text, function_data: at(word(FUNCTION_DATA)?)? })
        })
    }
}
