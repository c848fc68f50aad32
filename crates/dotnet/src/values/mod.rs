//! Recorded arguments and results. A [`Value`] displays as C# would write it, and serializes as JSON.

mod json;
mod text;

use tracesift_dotnet_agent::protocol::wire::Reader;

use crate::{Call, Names, Type, tag};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Void,
    Null,
    /// The bytes, without extension of the sign, of the type that a [`tag`] names.
    Primitive {
        tag: u8,
        bits: u64,
    },
    /// `missing` counts the UTF-16 units that were past the size limit.
    String {
        text: String,
        missing: u64,
    },
    /// `fields` is `None` at the chosen depth.
    Object {
        type_: &'a Type,
        fields: Option<Vec<(&'a str, Value<'a>)>>,
    },
    /// An object that is already being shown further out.
    Cycle(&'a Type),
    /// `items` are in row order, and lack those past the size limit.
    Array {
        type_: &'a Type,
        dimensions: Vec<u64>,
        items: Vec<Value<'a>>,
    },
    Pointer {
        address: u64,
        target: Box<Value<'a>>,
    },
    /// An `out` argument before the call.
    Unset,
    Unreadable,
    TooLarge,
}

/// A parameter, with what was recorded of it.
#[derive(serde::Serialize)]
pub struct Argument<'a> {
    pub name: &'a str,
    #[serde(rename = "type")]
    pub type_name: &'a str,
    pub value: Value<'a>,
    /// Of a `ref` or `out` argument, when the call returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_after: Option<Value<'a>>,
}

/// Empty for a call that was recorded without values.
#[derive(Default)]
pub struct CallValues<'a> {
    pub arguments: Vec<Argument<'a>>,
    pub result: Option<Value<'a>>,
}

impl Call<'_> {
    pub fn values<'a>(&self, names: &'a Names) -> CallValues<'a> {
        let mut after = Value::read_all(self.result, names);
        let result = after.next();
        let mut parameters = names.method(self.method).parameters.iter();
        let argument = |value| {
            let (name, type_name) = parameters.next().map_or(("", ""), |it| (&it.name, &it.type_name));
            Argument {
                name,
                type_name,
                value,
                value_after: after.next().filter(|value| *value != Value::Unset),
            }
        };
        CallValues { arguments: Value::read_all(self.arguments, names).map(argument).collect(), result }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn read(input: &mut Reader, names: &'a Names) -> Option<Self> {
        read(input, names, tag::MAX_NESTING + 1)
    }

    /// Decodes the arguments or the results of a call. Malformed bytes end them with an unreadable one.
    pub fn read_all(bytes: &[u8], names: &'a Names) -> impl Iterator<Item = Self> {
        let mut input = Reader(bytes);
        std::iter::from_fn(move || {
            input.0.first()?;
            Self::read(&mut input, names).or_else(|| {
                input.0 = &[];
                Some(Self::Unreadable)
            })
        })
    }

    pub(crate) fn into_text(self) -> Option<String> {
        match self {
            Self::String { text, missing: 0 } => Some(text),
            Self::String { text, .. } => Some(text + "…"),
            _ => None,
        }
    }

    /// The way to the first value in this one that `wanted` accepts, such as `.Items[2].Name`, and that value.
    pub fn find(&self, wanted: &impl Fn(&Self) -> bool) -> Option<(String, &Self)> {
        let within = |value| Self::find(value, wanted);
        match self {
            _ if wanted(self) => Some((String::new(), self)),
            Self::Object { fields: Some(fields), .. } => fields
                .iter()
                .find_map(|(name, value)| within(value).map(|(way, found)| (format!(".{name}{way}"), found))),
            Self::Array { dimensions, items, .. } => items.iter().zip(0..).find_map(|(item, index)| {
                within(item).map(|(way, found)| (format!("[{}]{way}", subscript(index, dimensions)), found))
            }),
            Self::Pointer { target, .. } => within(target),
            _ => None,
        }
    }
}

fn subscript(mut index: u64, dimensions: &[u64]) -> String {
    let mut parts = Vec::new();
    for &length in dimensions.iter().rev() {
        parts.insert(0, (index % length.max(1)).to_string());
        index /= length.max(1);
    }
    parts.join(", ")
}

/// How many elements an array has.
pub(crate) fn element_count(dimensions: &[u64]) -> u64 {
    dimensions.iter().fold(1, |count, &length| count.saturating_mul(length))
}

fn primitive<'a>(tag: u8, bytes: &[u8]) -> Value<'a> {
    Value::Primitive { tag, bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) }
}

fn read<'a>(input: &mut Reader, names: &'a Names, nesting: usize) -> Option<Value<'a>> {
    const MAX_RANK: usize = 32;
    let nesting = nesting.checked_sub(1)?;
    let type_ = |input: &mut Reader| input.number().map(|id| names.type_(id));
    Some(match input.byte()? {
        tag::VOID => Value::Void,
        tag::NULL => Value::Null,
        tag::UNSET => Value::Unset,
        tag::UNREADABLE => Value::Unreadable,
        tag::TOO_LARGE => Value::TooLarge,
        tag::STRING => {
            let (length, units): (u64, &[[u8; 2]]) = (input.number()?, input.blob()?.as_chunks().0);
            let characters = char::decode_utf16(units.iter().map(|&unit| u16::from_le_bytes(unit)));
            let text = characters.map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
            Value::String { text, missing: length.saturating_sub(units.len() as u64) }
        }
        tag::SHALLOW => Value::Object { type_: type_(input)?, fields: None },
        tag::CYCLE => Value::Cycle(type_(input)?),
        tag::OBJECT => {
            let (type_, layout) = (type_(input)?, type_(input)?);
            let fields = layout.fields.iter().map(|name| Some((name.as_str(), read(input, names, nesting)?)));
            Value::Object { type_, fields: Some(fields.collect::<Option<_>>()?) }
        }
        kind @ (tag::ARRAY | tag::PACKED_ARRAY) => {
            let type_ = type_(input)?;
            let dimensions =
                input.list(Reader::number).filter(|list| (1..=MAX_RANK).contains(&list.len()))?;
            let mut items = Vec::new();
            if kind == tag::PACKED_ARRAY {
                let element = input.byte()?;
                items.extend(
                    input.blob()?.chunks_exact(tag::size(element)?).map(|bytes| primitive(element, bytes)),
                );
            } else {
                while *input.0.first()? != tag::END {
                    items.push(read(input, names, nesting)?);
                }
                input.byte()?;
            }
            Value::Array { type_, dimensions, items }
        }
        tag::POINTER => {
            Value::Pointer { address: input.number()?, target: Box::new(read(input, names, nesting)?) }
        }
        other => primitive(other, input.bytes(tag::size(other)?)?),
    })
}

/// A primitive's bits as the widest type of their kind.
enum Scalar {
    Bool(bool),
    Char(u16),
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

impl Scalar {
    fn new(primitive: u8, bits: u64) -> Self {
        match primitive {
            tag::BOOL => Self::Bool(bits != 0),
            tag::CHAR => Self::Char(bits as u16),
            tag::I8 => Self::Signed((bits as i8).into()),
            tag::I16 => Self::Signed((bits as i16).into()),
            tag::I32 => Self::Signed((bits as i32).into()),
            tag::I64 | tag::ISIZE => Self::Signed(bits as i64),
            tag::F32 => Self::Single(f32::from_bits(bits as u32)),
            tag::F64 => Self::Double(f64::from_bits(bits)),
            _ => Self::Unsigned(bits),
        }
    }
}

/// The parts of an array along its first dimension, if it is whole and has more than one.
fn rows<'v, 'a>(dimensions: &[u64], items: &'v [Value<'a>]) -> Option<std::slice::Chunks<'v, Value<'a>>> {
    let is_whole = !items.is_empty() && element_count(dimensions) == items.len() as u64;
    (is_whole && dimensions.len() > 1).then(|| items.chunks(element_count(&dimensions[1..]) as usize))
}
