//! The description that each TraceLogging event carries.

use super::layout::{Extent, Field, Layout, MAX_DEPTH, Type};
use crate::bytes::Fields;

const CHAINED: u8 = 0x80;

pub(super) fn provider_name(traits: &[u8]) -> Option<String> {
    Some(name(Fields::new(traits).skip(2)?)).filter(|name| !name.is_empty())
}

pub(super) fn parse(schema: &[u8]) -> Option<Layout> {
    let length = usize::from(Fields::new(schema).u16()?);
    let mut input = Fields::new(schema.get(2..length)?);
    skip_tags(&mut input)?;
    let name = name(&mut input);
    Some(Layout { name, fields: std::iter::from_fn(|| field(&mut input, 0)).collect() })
}

fn name(input: &mut Fields<'_>) -> String {
    String::from_utf8_lossy(input.narrow()).into_owned()
}

fn skip_tags(input: &mut Fields<'_>) -> Option<()> {
    while input.u8()? & CHAINED != 0 {}
    Some(())
}

fn field(input: &mut Fields<'_>, depth: usize) -> Option<Field> {
    let name = Some(name(input)).filter(|name| !name.is_empty()).unwrap_or_else(|| "value".to_owned());
    let stored = input.u8()?;
    let shown = if stored & CHAINED != 0 { input.u8()? } else { 0 };
    if shown & CHAINED != 0 {
        skip_tags(input)?;
    }
    let mut field = Field::numbered(name, u16::from(stored & 0x1F));
    match stored & 0x60 {
        0x20 => field.count = Some(Extent::Fixed(input.u16()?)),
        0x40 => field.count = Some(Extent::Prefixed),
        0x60 => {
            // An encoding of the provider's own, with a description that only it can read.
            let length = input.u16()?;
            input.skip(length.into())?;
            return Some(Field { length: Some(Extent::Prefixed), ..Field::new(field.name, Type::Bytes) });
        }
        _ => {}
    }
    if stored & 0x1F == 14 {
        field.length = Some(Extent::Prefixed);
    }
    field.kind = match (field.kind, shown & !CHAINED) {
        (_, members) if stored & 0x1F == 24 && depth < MAX_DEPTH => {
            Type::Struct((0..members).map(|_| self::field(input, depth + 1)).collect::<Option<_>>()?)
        }
        (Type::Unsigned(size @ (1 | 2)), 2) => Type::Char(size),
        (Type::Unsigned(size), 3) => Type::Bool(size),
        (Type::Unsigned(size) | Type::Signed(size), 4 | 13..=15) => Type::Hex(size),
        (Type::Unsigned(2), 7) => Type::Port,
        (Type::Unsigned(4), 8) => Type::Ipv4,
        (kind, _) => kind,
    };
    Some(field)
}
