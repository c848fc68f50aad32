//! The fields of a payload, and the one reader for them that every kind of description shares.

use std::net::{Ipv4Addr, Ipv6Addr};

use tracesift_trace::{Value, varint};

use crate::bytes::{Fields, Wide};

/// No payload has more values than bytes, except through empty structures.
const MAX_VALUES: usize = 1 << 17;
/// How deep structures may nest.
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Empty for padding.
    pub name: String,
    pub kind: Type,
    /// The number of elements, for an array.
    pub count: Option<Extent>,
    /// The number of characters or bytes, for text that has no terminator and for bytes.
    pub length: Option<Extent>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    Fixed(u16),
    /// A u16 just before the data.
    Prefixed,
    /// The value of an earlier field.
    Field(String),
}

/// Numbers are sizes in bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Signed(usize),
    Unsigned(usize),
    Hex(usize),
    Bool(usize),
    Char(usize),
    /// Seven bits a byte; a signed one is zigzag-coded.
    Varint {
        signed: bool,
    },
    Float32,
    Float64,
    Pointer,
    Wide,
    Narrow,
    /// UTF-16 after a u16 count of its bytes.
    CountedWide,
    Bytes,
    Guid,
    FileTime,
    SystemTime,
    Sid,
    TokenUser,
    Ipv4,
    Ipv6,
    Port,
    Struct(Vec<Field>),
    /// Its size is unknown too, so nothing after it can be read.
    Unknown,
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind, count: None, length: None }
    }

    /// From the type numbers that manifests and TraceLogging share.
    pub(super) fn numbered(name: String, input_type: u16) -> Self {
        let kind = match input_type {
            1 => Type::Wide,
            2 | 23 | 301 => Type::Narrow,
            3 | 5 | 7 | 9 => Type::Signed(1 << ((input_type - 3) / 2)),
            4 | 6 | 8 | 10 => Type::Unsigned(1 << ((input_type - 4) / 2)),
            11 => Type::Float32,
            12 => Type::Float64,
            13 => Type::Bool(4),
            14 | 25 => Type::Bytes,
            15 => Type::Guid,
            16 | 308 => Type::Pointer,
            17 => Type::FileTime,
            18 => Type::SystemTime,
            19 => Type::Sid,
            20 => Type::Hex(4),
            21 => Type::Hex(8),
            22 | 300 => Type::CountedWide,
            306 => Type::Char(2),
            307 => Type::Char(1),
            310 => Type::TokenUser,
            _ => Type::Unknown,
        };
        Self {
            length: matches!(input_type, 23 | 25 | 301).then_some(Extent::Prefixed),
            ..Self::new(name, kind)
        }
    }
}

impl Layout {
    /// Whether no field can take its size from another.
    pub(super) fn is_plain(&self) -> bool {
        self.fields.iter().all(|field| {
            field.count.is_none() && field.length.is_none() && !matches!(field.kind, Type::Struct(_))
        })
    }

    /// Appends the values of the named fields, as far as the payload has them. Returns the bytes left.
    pub(super) fn read<'a>(
        &'a self,
        is_plain: bool,
        payload: Fields<'a>,
        values: &mut Vec<Value<'a>>,
    ) -> &'a [u8] {
        let keeps_numbers = !is_plain;
        let mut reader = Reader { input: payload, numbers: Vec::new(), keeps_numbers, budget: MAX_VALUES };
        for field in &self.fields {
            let before = reader.input.rest;
            let may_be_empty = field.count.is_some() || field.length.is_some();
            match (!before.is_empty() || may_be_empty).then(|| reader.field(field)).flatten() {
                Some(value) if !field.name.is_empty() => values.push(value),
                Some(_) => {}
                None => return before,
            }
        }
        reader.input.rest
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str()).filter(|name| !name.is_empty())
    }
}

struct Reader<'a> {
    input: Fields<'a>,
    /// The numbers read so far, for later fields that take their size from one.
    numbers: Vec<(&'a str, u64)>,
    keeps_numbers: bool,
    budget: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn field(&mut self, field: &'a Field) -> Option<Value<'a>> {
        if self.keeps_numbers { self.sized_field(field) } else { self.element(field) }
    }

    fn sized_field(&mut self, field: &'a Field) -> Option<Value<'a>> {
        let Some(count) = &field.count else {
            let value = self.element(field)?;
            match value {
                Value::Unsigned(number) | Value::Hex(number) => self.numbers.push((&field.name, number)),
                Value::Signed(number) => self.numbers.push((&field.name, number as u64)),
                _ => {}
            }
            return Some(value);
        };
        let elements = (0..self.extent(count)?).map(|_| self.element(field)).collect::<Option<Vec<_>>>()?;
        if !matches!(field.kind, Type::Char(_)) {
            return Some(Value::List(elements));
        }
        let text = elements
            .iter()
            .filter_map(|element| if let Value::Text(text) = element { Some(&**text) } else { None });
        Some(Value::Text(text.take_while(|&character| character != "\0").collect()))
    }

    fn extent(&mut self, extent: &Extent) -> Option<usize> {
        match extent {
            Extent::Fixed(count) => Some(usize::from(*count)),
            Extent::Prefixed => self.input.u16().map(usize::from),
            Extent::Field(name) => self.numbers.iter().rfind(|(known, _)| known == name)?.1.try_into().ok(),
        }
    }

    fn unsigned(&mut self, size: usize) -> Option<u64> {
        Some(self.input.take(size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// A cursor over text of a stated length, or `Some(None)` if it runs to a terminator.
    fn sized(&mut self, field: &Field, unit: usize) -> Option<Option<Fields<'a>>> {
        let Some(length) = &field.length else { return Some(None) };
        let length = self.extent(length)?.checked_mul(unit)?;
        Some(Some(Fields::new(self.input.take(length)?)))
    }

    fn element(&mut self, field: &'a Field) -> Option<Value<'a>> {
        self.budget = self.budget.checked_sub(1)?;
        let text = |text: String| Value::Text(text.into());
        Some(match field.kind {
            Type::Signed(size) => {
                Value::Signed((self.unsigned(size)? << (64 - 8 * size)) as i64 >> (64 - 8 * size))
            }
            Type::Unsigned(size) => Value::Unsigned(self.unsigned(size)?),
            Type::Hex(size) => Value::Hex(self.unsigned(size)?),
            Type::Bool(size) => Value::Bool(self.unsigned(size)? != 0),
            Type::Char(size) => text(
                char::from_u32(self.unsigned(size)? as u32).unwrap_or(char::REPLACEMENT_CHARACTER).into(),
            ),
            Type::Varint { signed } => {
                let number = self.input.varint()?;
                if signed { Value::Signed(varint::unzigzag(number)) } else { Value::Unsigned(number) }
            }
            Type::Float32 => Value::Float(f32::from_bits(self.input.u32()?).into()),
            Type::Float64 => Value::Float(f64::from_bits(self.input.u64()?)),
            Type::Pointer => Value::Hex(self.input.pointer()?),
            Type::Wide => text(self.sized(field, 2)?.as_mut().unwrap_or(&mut self.input).wide().text()),
            Type::Narrow => Value::Text(String::from_utf8_lossy(
                self.sized(field, 1)?.as_mut().unwrap_or(&mut self.input).narrow(),
            )),
            Type::CountedWide => {
                let length = self.input.u16()?;
                text(Wide(self.input.take(length.into())?).text())
            }
            Type::Bytes => Value::Bytes(self.sized(field, 1)??.rest.into()),
            Type::Guid => text(self.input.guid()?.to_string()),
            Type::FileTime => date(self.input.u64()?),
            Type::SystemTime => {
                let parts: [u8; 16] = self.input.array()?;
                let [year, month, _, day, hour, minute, second, milli] =
                    std::array::from_fn(|index| u16::from_le_bytes([parts[2 * index], parts[2 * index + 1]]));
                text(format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}"))
            }
            Type::Sid => sid(self.input.sid()?),
            Type::TokenUser => sid(self.input.token_user()?),
            Type::Ipv4 => text(Ipv4Addr::from(self.input.array::<4>()?).to_string()),
            Type::Ipv6 => text(Ipv6Addr::from(self.input.array::<16>()?).to_string()),
            Type::Port => Value::Unsigned(self.input.u16()?.swap_bytes().into()),
            Type::Struct(ref members) => {
                let outer_numbers = self.numbers.len();
                let members =
                    members.iter().map(|member| Some((member.name.as_str().into(), self.field(member)?)));
                let value = Value::Struct(members.collect::<Option<_>>()?);
                self.numbers.truncate(outer_numbers);
                value
            }
            Type::Unknown => return None,
        })
    }
}

/// A FILETIME in UTC, or its number if no calendar has it.
fn date(filetime: u64) -> Value<'static> {
    let (seconds, fraction) =
        ((filetime / 10_000_000) as i64 - 11_644_473_600, (filetime % 10_000_000) as i32);
    jiff::Timestamp::new(seconds, fraction * 100)
        .map_or(Value::Unsigned(filetime), |date| Value::Text(date.to_string().into()))
}

fn sid(bytes: &[u8]) -> Value<'static> {
    let Some((&[revision, _, ref authority @ ..], parts)) = bytes.split_first_chunk::<8>() else {
        return Value::Null;
    };
    let authority = authority.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
    let parts = parts.as_chunks().0.iter().map(|&part| format!("-{}", u32::from_le_bytes(part)));
    Value::Text(format!("S-{revision}-{authority}{}", parts.collect::<String>()).into())
}
