//! Values in C# notation. The alternate form (`{:#}`) leaves namespaces out, and a precision (`{:.8}`)
//! limits how many elements of each array are shown, and how long a string gets.

use std::fmt::{Display, Formatter, Result};

use tracesift_dotnet_agent::protocol::short_type_name;

use super::{Scalar, Value, element_count, rows};
use crate::{Type, tag};

const CHARACTERS_PER_ELEMENT: usize = 32;

impl Display for Value<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match self {
            Self::Void => out.write_str("void"),
            Self::Null => out.write_str("null"),
            Self::Unset => out.write_str("_"),
            Self::Unreadable => out.write_str("[unreadable]"),
            Self::TooLarge => out.write_str("[too large]"),
            Self::Primitive { tag: tag::FUNCTION_POINTER | tag::ISIZE | tag::USIZE, bits } => {
                write!(out, "{bits:#x}")
            }
            Self::Primitive { tag, bits } => match Scalar::new(*tag, *bits) {
                Scalar::Bool(value) => write!(out, "{value}"),
                Scalar::Signed(value) => write!(out, "{value}"),
                Scalar::Unsigned(value) => write!(out, "{value}"),
                Scalar::Single(value) => write!(out, "{value:?}"),
                Scalar::Double(value) => write!(out, "{value:?}"),
                Scalar::Char(unit) => match char::from_u32(unit.into()) {
                    Some(character) => write!(out, "{character:?}"),
                    None => write!(out, "'\\u{unit:04x}'"),
                },
            },
            Self::String { text, missing } => {
                let limit = out.precision().map_or(usize::MAX, |elements| elements * CHARACTERS_PER_ELEMENT);
                let (shown, rest) =
                    text.split_at(text.char_indices().nth(limit).map_or(text.len(), |(at, _)| at));
                match missing.saturating_add(rest.encode_utf16().count() as u64) {
                    0 => write!(out, "{shown:?}"),
                    missing => write!(out, "{shown:?}… {missing} more"),
                }
            }
            Self::Cycle(type_) => write!(out, "[cycle: {}]", name(type_, out)),
            Self::Object { type_, fields: None } => out.write_str(name(type_, out)),
            Self::Object { type_, fields: Some(fields) } => {
                write!(out, "{} {{", name(type_, out))?;
                for (index, (name, value)) in fields.iter().enumerate() {
                    write!(out, "{} {name} = ", if index == 0 { "" } else { "," })?;
                    value.fmt(out)?;
                }
                out.write_str(" }")
            }
            Self::Array { dimensions, items, .. } => array(dimensions, items, out),
            Self::Pointer { address, target } if **target == Self::Void => write!(out, "{address:#x}"),
            Self::Pointer { target, .. } => out.write_str("&").and_then(|()| target.fmt(out)),
        }
    }
}

fn name<'a>(type_: &'a Type, out: &Formatter) -> &'a str {
    if out.alternate() { short_type_name(&type_.name) } else { &type_.name }
}

fn array(dimensions: &[u64], items: &[Value], out: &mut Formatter) -> Result {
    let rows = rows(dimensions, items);
    let (nested, count) =
        if rows.is_some() { (true, dimensions[0]) } else { (false, element_count(dimensions)) };
    let parts = rows.unwrap_or_else(|| items.chunks(1)).take(out.precision().unwrap_or(usize::MAX));
    let missing = count.saturating_sub(parts.len() as u64);
    out.write_str("[")?;
    for (index, part) in parts.enumerate() {
        out.write_str(if index == 0 { "" } else { ", " })?;
        if nested { array(&dimensions[1..], part, out) } else { part[0].fmt(out) }?;
    }
    if missing > 0 { write!(out, ", … {missing} more]") } else { out.write_str("]") }
}
