//! `TRACE_EVENT_INFO`, which merging stores for each kind of event of a registered provider.

use super::layout::{Extent, Field, Layout, MAX_DEPTH, Type};
use super::{Described, event_name};
use crate::bytes::Fields;

const PROPERTIES_AT: usize = 112;
const PROPERTY_LEN: usize = 24;

const IS_STRUCT: u32 = 0x01;
const LENGTH_IS_FIELD: u32 = 0x02;
const COUNT_IS_FIELD: u32 = 0x04;
const COUNT_IS_FIXED: u32 = 0x20;

struct Info<'a> {
    bytes: &'a [u8],
    /// Structures name their members by index, so a damaged one could list itself.
    properties_left: usize,
}

pub(super) fn parse(bytes: &[u8]) -> Option<Described> {
    const FROM_MOF: u32 = 1;
    let mut info = Info { bytes, properties_left: bytes.len() / PROPERTY_LEN };
    let mut head = Fields::new(bytes);
    let (provider, class, id, version, opcode) =
        (head.guid()?, head.guid()?, head.u16()?, head.u8()?, head.skip(2)?.u8()?);
    let (guid, id) = if info.at(48)?.u32()? == FROM_MOF { (class, opcode.into()) } else { (provider, id) };
    let name = event_name(id, &info.text(68)?, &info.text(72)?);
    let fields =
        (0..info.at(104)?.u32()? as usize).map(|index| info.property(index, 0)).collect::<Option<_>>()?;
    Some(Described { guid, name: info.text(52)?, events: vec![(id, version, Layout { name, fields })] })
}

impl<'a> Info<'a> {
    fn at(&self, offset: usize) -> Option<Fields<'a>> {
        self.bytes.get(offset..).map(Fields::new)
    }

    /// The text whose offset is stored at `offset`.
    fn text(&self, offset: usize) -> Option<String> {
        match self.at(offset)?.u32()? {
            0 => Some(String::new()),
            start => Some(self.at(start as usize)?.wide().text().trim().to_owned()),
        }
    }

    fn property_name(&self, index: usize) -> Option<String> {
        self.text(PROPERTIES_AT + index * PROPERTY_LEN + 4)
    }

    fn property(&mut self, index: usize, depth: usize) -> Option<Field> {
        self.properties_left = self.properties_left.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let mut row = self.at(PROPERTIES_AT + index * PROPERTY_LEN)?;
        let (flags, stored, shown) = (row.u32()?, row.skip(4)?.u16()?, row.u16()?);
        let (count, length) = (row.skip(4)?.u16()?, row.u16()?);
        let mut field = Field::numbered(self.property_name(index)?, stored);
        if flags & COUNT_IS_FIELD != 0 {
            field.count = Some(Extent::Field(self.property_name(count.into())?));
        } else if flags & COUNT_IS_FIXED != 0 || count > 1 {
            field.count = Some(Extent::Fixed(count));
        }
        if flags & LENGTH_IS_FIELD != 0 {
            field.length = Some(Extent::Field(self.property_name(length.into())?));
        } else if length > 0 && matches!(stored, 1 | 2 | 14) {
            field.length = Some(Extent::Fixed(length));
        }
        field.kind = match (field.kind, shown) {
            _ if flags & IS_STRUCT != 0 => {
                let members = (0..usize::from(shown))
                    .map(|member| self.property(usize::from(stored) + member, depth + 1));
                Type::Struct(members.collect::<Option<_>>()?)
            }
            (Type::Unsigned(size), 13) => Type::Bool(size),
            (Type::Unsigned(size) | Type::Signed(size), 16..=19 | 29..=32) => Type::Hex(size),
            (Type::Unsigned(2), 22) => Type::Port,
            (Type::Unsigned(4), 23) => Type::Ipv4,
            (Type::Bytes, 24) if flags & LENGTH_IS_FIELD == 0 => Type::Ipv6,
            (kind, _) => kind,
        };
        Some(field)
    }
}
