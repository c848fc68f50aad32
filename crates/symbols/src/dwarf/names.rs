//! Follows an entry's references, across units and files, to the function's name.

use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, Dwarf, UnitHeader, UnitOffset, UnitRef};

use super::sections::Reader;
use super::{Failure, nesting::Nesting};
use crate::demangle::demangled;

/// Compilers chain three references at most. A longer chain is a cycle.
const MOST_REFERENCES: usize = 16;

#[derive(Clone)]
pub struct Name {
    pub text: Arc<str>,
    /// Whether it was decoded from a mangled name, which tells one function from its aliases.
    pub is_exact: bool,
}

pub struct Unit<'data> {
    pub parsed: gimli::Unit<Reader<'data>>,
    nesting: OnceLock<Nesting>,
}

impl<'data> Unit<'data> {
    pub fn new(parsed: gimli::Unit<Reader<'data>>) -> Self {
        Self { parsed, nesting: OnceLock::new() }
    }
}

type LazyUnit<'data> = (UnitHeader<Reader<'data>>, OnceLock<Option<Box<Unit<'data>>>>);

/// The units of one file, each parsed when a reference first leads into it.
pub struct Units<'a, 'data> {
    pub dwarf: &'a Dwarf<Reader<'data>>,
    has_gaps: bool,
    all: OnceLock<Vec<LazyUnit<'data>>>,
    supplement: Option<Box<Self>>,
}

impl<'a, 'data> Units<'a, 'data> {
    pub fn new(dwarf: &'a Dwarf<Reader<'data>>, has_gaps: bool) -> Self {
        let supplement = dwarf.sup().map(|supplement| Box::new(Self::new(supplement, false)));
        Self { dwarf, has_gaps, all: OnceLock::new(), supplement }
    }

    pub fn name(&self, unit: &Unit<'data>, entry: UnitOffset) -> Result<Option<Name>, Failure> {
        let (mut file, mut unit, mut offset) = (self, unit, entry);
        let mut plain = None;
        for _ in 0..MOST_REFERENCES {
            let entry = unit.parsed.entry(offset)?;
            let text = |name| file.dwarf.attr_string(&unit.parsed, entry.attr_value(name)?).ok();
            let linkage = text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name));
            if let Some(text) = linkage.and_then(|name| demangled(&name.to_string_lossy())) {
                return Ok(Some(Name { text: text.into(), is_exact: true }));
            }
            plain = plain.or_else(|| text(gimli::DW_AT_name)).or(linkage);
            let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
            match origin.or_else(|| entry.attr_value(gimli::DW_AT_specification)) {
                Some(AttributeValue::UnitRef(next)) => offset = next,
                Some(AttributeValue::DebugInfoRef(next)) => (unit, offset) = file.locate(next)?,
                Some(AttributeValue::DebugInfoRefSup(next)) => {
                    let Some(supplement) = &file.supplement else { break };
                    file = supplement;
                    (unit, offset) = file.locate(next)?;
                }
                _ => break,
            }
        }
        Ok(plain.map(|name| {
            let parsed = UnitRef::new(file.dwarf, &unit.parsed);
            let nesting = unit.nesting.get_or_init(|| Nesting::read(parsed).unwrap_or_default());
            Name { text: nesting.qualified(parsed, offset, &name.to_string_lossy()).into(), is_exact: false }
        }))
    }

    fn locate(&self, offset: DebugInfoOffset) -> Result<(&Unit<'data>, UnitOffset), Failure> {
        if self.has_gaps {
            return Err(Failure::NeedsOtherUnits);
        }
        let all = self
            .all
            .get_or_init(|| super::headers(self.dwarf).map(|header| (header, OnceLock::new())).collect());
        let after = all.partition_point(|(header, _)| header.offset().0 <= offset.0);
        let (header, unit) = all[..after].last().ok_or(Failure::Damaged)?;
        let unit = unit.get_or_init(|| Some(Box::new(Unit::new(self.dwarf.unit(*header).ok()?))));
        unit.as_deref().zip(offset.to_unit_offset(header)).ok_or(Failure::Damaged)
    }
}
