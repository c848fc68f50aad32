//! Finds the function and the inlined calls around each address, in one pass over a unit.

use gimli::{Abbreviation, AttributeValue, EntriesRaw, UnitOffset, UnitRef};

use super::sections::Reader;
use super::{LineReference, is_discarded};
use crate::chain::covered;

/// A function's body or an inlined call.
#[derive(Clone, Copy)]
pub struct Scope {
    /// The entry that has, or leads to, the name.
    pub entry: UnitOffset,
    pub call_site: LineReference,
    depth: isize,
}

/// For each of the sorted addresses, its scopes from the outermost.
pub fn find(unit: UnitRef<Reader>, addresses: &[u64]) -> gimli::Result<Vec<Vec<Scope>>> {
    let found = walk(unit, addresses, true)?;
    // GCC puts the code of a lambda or a local class below an entry that does not cover it.
    if found.iter().any(Vec::is_empty) { walk(unit, addresses, false) } else { Ok(found) }
}

fn walk(unit: UnitRef<Reader>, addresses: &[u64], skip_misses: bool) -> gimli::Result<Vec<Vec<Scope>>> {
    let mut found = vec![Vec::<Scope>::new(); addresses.len()];
    let mut entries = unit.entries_raw(None)?;
    let mut base_depth = 0;
    while !entries.is_empty() {
        let (entry, depth) = (entries.next_offset(), base_depth + entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        let is_function = abbreviation.tag() == gimli::DW_TAG_subprogram;
        let is_type = matches!(
            abbreviation.tag(),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_enumeration_type
        );
        if !(is_function || is_type && skip_misses || abbreviation.tag() == gimli::DW_TAG_inlined_subroutine)
        {
            entries.skip_attributes(abbreviation.attributes())?;
            continue;
        }
        let attributes = Attributes::read(unit, &mut entries, abbreviation)?;
        let scope =
            Scope { entry: attributes.origin.unwrap_or(entry), call_site: attributes.call_site, depth };
        let mut hit = false;
        attributes.for_each_range(unit, |range| {
            for scopes in &mut found[covered(addresses, range.begin..range.end)] {
                hit = true;
                scopes.retain(|outer| !is_function && outer.depth < depth);
                if is_function || !scopes.is_empty() {
                    scopes.push(scope);
                }
            }
        })?;
        if skip_misses
            && !hit
            && let Some(sibling) = attributes.sibling.filter(|sibling| sibling.0 > entries.next_offset().0)
        {
            let Ok(rest) = unit.entries_raw(Some(sibling)) else { break };
            (entries, base_depth) = (rest, depth);
        }
    }
    Ok(found)
}

#[derive(Default)]
struct Attributes {
    start: Option<u64>,
    end: Option<u64>,
    size: Option<u64>,
    ranges: Option<gimli::RangeListsOffset>,
    sibling: Option<UnitOffset>,
    origin: Option<UnitOffset>,
    call_site: LineReference,
}

impl Attributes {
    fn read<'a>(
        unit: UnitRef<Reader<'a>>,
        entries: &mut EntriesRaw<Reader<'a>>,
        abbreviation: &Abbreviation,
    ) -> gimli::Result<Self> {
        let mut found = Self::default();
        for &specification in abbreviation.attributes() {
            let attribute = entries.read_attribute_inline(specification)?;
            let reference = || match attribute.raw_value() {
                AttributeValue::UnitRef(offset) => Some(offset),
                _ => None,
            };
            match attribute.name() {
                gimli::DW_AT_low_pc => found.start = unit.attr_address(attribute.value())?,
                gimli::DW_AT_high_pc => match attribute.value() {
                    AttributeValue::Udata(size) => found.size = Some(size),
                    end => found.end = unit.attr_address(end)?,
                },
                gimli::DW_AT_ranges => found.ranges = unit.attr_ranges_offset(attribute.value())?,
                gimli::DW_AT_sibling => found.sibling = reference(),
                gimli::DW_AT_abstract_origin => found.origin = reference(),
                gimli::DW_AT_call_file => found.call_site.file = attribute.udata_value(),
                gimli::DW_AT_call_line => found.call_site.line = attribute.udata_value().unwrap_or(0),
                _ => {}
            }
        }
        Ok(found)
    }

    fn for_each_range(
        &self,
        unit: UnitRef<Reader>,
        mut visit: impl FnMut(gimli::Range),
    ) -> gimli::Result<()> {
        let mut visit = |range: gimli::Range| {
            if !is_discarded(range.begin) {
                visit(range);
            }
        };
        if let Some(offset) = self.ranges {
            let mut ranges = unit.ranges(offset)?;
            while let Some(range) = ranges.next()? {
                visit(range);
            }
        } else if let Some(begin) = self.start
            && let Some(end) = self.end.or_else(|| begin.checked_add(self.size?))
        {
            visit(gimli::Range { begin, end });
        }
        Ok(())
    }
}
