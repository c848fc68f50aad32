//! Values as JSON. Keys that are not fields start with `$`.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Scalar, Value, element_count, rows};

struct Nested<'v, 'a>(&'v [u64], &'v [Value<'a>]);

impl Serialize for Nested<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match rows(self.0, self.1) {
            Some(rows) => out.collect_seq(rows.map(|row| Nested(&self.0[1..], row))),
            None => out.collect_seq(self.1),
        }
    }
}

macro_rules! object {
    ($out:expr, $($key:literal: $value:expr),*) => {{
        let mut map = $out.serialize_map(None)?;
        $(map.serialize_entry($key, $value)?;)*
        map.end()
    }};
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Void | Self::Null => out.serialize_none(),
            Self::Unset => object!(out, "$missing": "unset"),
            Self::Unreadable => object!(out, "$missing": "unreadable"),
            Self::TooLarge => object!(out, "$missing": "too large"),
            Self::Cycle(type_) => object!(out, "$type": &type_.name, "$missing": "cycle"),
            Self::Object { type_, fields: None } => object!(out, "$type": &type_.name, "$missing": "depth"),
            Self::Object { type_, fields: Some(fields) } => {
                let mut map = out.serialize_map(None)?;
                map.serialize_entry("$type", &type_.name)?;
                fields.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
                map.end()
            }
            Self::String { text, missing: 0 } => out.serialize_str(text),
            Self::String { text, missing } => object!(out, "$start": text, "$more": missing),
            Self::Array { dimensions, items, .. } => {
                match element_count(dimensions).saturating_sub(items.len() as u64) {
                    0 => Nested(dimensions, items).serialize(out),
                    missing => object!(out, "$start": items, "$more": &missing),
                }
            }
            Self::Pointer { address, target } => {
                object!(out, "$address": &format!("{address:#x}"), "$target": target)
            }
            Self::Primitive { tag, bits } => match Scalar::new(*tag, *bits) {
                Scalar::Bool(value) => out.serialize_bool(value),
                Scalar::Char(unit) => out.serialize_str(&String::from_utf16_lossy(&[unit])),
                Scalar::Signed(value) => out.serialize_i64(value),
                Scalar::Unsigned(value) => out.serialize_u64(value),
                Scalar::Single(value) if value.is_finite() => out.serialize_f32(value),
                Scalar::Double(value) if value.is_finite() => out.serialize_f64(value),
                Scalar::Single(value) => out.serialize_str(not_finite(value.into())),
                Scalar::Double(value) => out.serialize_str(not_finite(value)),
            },
        }
    }
}

/// JSON has no numbers for these.
fn not_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
