//! An event's fields as text and as JSON.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};
use tracesift_trace::{Event, Trace, Value};

/// Displays as `name=value name=value`.
pub struct FieldText<'a>(pub &'a Trace, pub &'a Event);

/// Serializes as an object. Addresses and masks are strings that start with `0x`, and bytes are hex digits.
pub struct FieldsJson<'a>(pub &'a Trace, pub &'a Event);

fn fields<'a>(trace: &'a Trace, event: &Event) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
    trace.event_types[event.kind].fields.iter().map(String::as_str).zip(trace.events.values(event))
}

impl FieldText<'_> {
    /// Each field's name and value.
    pub fn pairs(&self) -> Vec<(String, String)> {
        fields(self.0, self.1).map(|(name, value)| (name.to_owned(), Shown(&value).to_string())).collect()
    }
}

impl Display for FieldText<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        joined(out, " ", fields(self.0, self.1), |out, (name, value)| named(out, name, &value))
    }
}

impl Serialize for FieldsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        fields(self.0, self.1).try_for_each(|(name, value)| map.serialize_entry(name, &Shown(&value)))?;
        map.end()
    }
}

struct Shown<'a>(&'a Value<'a>);

impl Display for Shown<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Value::Null => out.write_str("null"),
            Value::Bool(value) => value.fmt(out),
            Value::Signed(value) => value.fmt(out),
            Value::Unsigned(value) => value.fmt(out),
            Value::Hex(value) => out.write_str("0x").and_then(|()| fmt::LowerHex::fmt(value, out)),
            Value::Float(value) => value.fmt(out),
            Value::Text(text) => out.write_str(text),
            Value::Bytes(bytes) => {
                let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble & 15)]);
                out.write_str(
                    &bytes.iter().flat_map(|&byte| [digit(byte >> 4), digit(byte)]).collect::<String>(),
                )
            }
            Value::List(items) => {
                out.write_str("[")?;
                joined(out, ", ", items, |out, item| Shown(item).fmt(out))?;
                out.write_str("]")
            }
            Value::Struct(fields) => {
                out.write_str("{")?;
                joined(out, ", ", fields, |out, (name, value)| named(out, name, value))?;
                out.write_str("}")
            }
        }
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(value) => value.serialize(serializer),
            Value::Signed(value) => value.serialize(serializer),
            Value::Unsigned(value) => value.serialize(serializer),
            Value::Float(value) if value.is_finite() => value.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Float(_) | Value::Hex(_) | Value::Bytes(_) => serializer.collect_str(self),
            Value::List(items) => serializer.collect_seq(items.iter().map(Shown)),
            Value::Struct(fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, Shown(value))))
            }
        }
    }
}

fn named(out: &mut fmt::Formatter, name: &str, value: &Value) -> fmt::Result {
    out.write_str(name)?;
    out.write_str("=")?;
    Shown(value).fmt(out)
}

fn joined<T>(
    out: &mut fmt::Formatter,
    separator: &str,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut fmt::Formatter, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        out.write_str(if index == 0 { "" } else { separator })?;
        write(out, item)
    })
}
