//! Events of providers, tracepoints and probes, with their decoded fields.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::table::id;
use super::{StackId, ThreadId};
use crate::varint::{self, Cursor};

id!(EventTypeId(u32));

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct EventType {
    /// The provider's name, or its GUID if the name is unknown.
    pub provider: String,
    /// The provider's GUID, if it has one.
    pub provider_guid: String,
    /// The event's name, or its id if the name is unknown.
    pub name: String,
    /// The names of the fields, in the order of each event's values.
    pub fields: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub time_ns: u64,
    pub thread: ThreadId,
    pub kind: EventTypeId,
    pub stack: StackId,
    pub cpu: u16,
    values_start: usize,
    values_len: u32,
}

impl Event {
    /// An event to give to [`Events::push`].
    pub fn new(time_ns: u64, thread: ThreadId, cpu: u16, kind: EventTypeId, stack: StackId) -> Self {
        Self { time_ns, thread, kind, stack, cpu, values_start: 0, values_len: 0 }
    }
}

/// The value of a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    /// An address or a mask.
    Hex(u64),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    List(Vec<Value<'a>>),
    Struct(Vec<(Cow<'a, str>, Value<'a>)>),
}

/// Values nested deeper than this are stored as null, so that no file can overflow the stack.
const MAX_NESTING: u32 = 64;

impl<'a> Value<'a> {
    fn encode(&self, out: &mut Vec<u8>, depth: u32) {
        let mut tagged = |tag: u8, number: u64| {
            out.push(tag);
            varint::put(out, number);
        };
        match self {
            _ if depth >= MAX_NESTING => tagged(0, 0),
            Self::Null => tagged(0, 0),
            Self::Bool(value) => tagged(1, u64::from(*value)),
            Self::Signed(value) => tagged(2, varint::zigzag(*value)),
            Self::Unsigned(value) => tagged(3, *value),
            Self::Hex(value) => tagged(4, *value),
            Self::Float(value) => tagged(5, value.to_bits()),
            Self::Text(text) => {
                tagged(6, text.len() as u64);
                out.extend_from_slice(text.as_bytes());
            }
            Self::Bytes(bytes) => {
                tagged(7, bytes.len() as u64);
                out.extend_from_slice(bytes);
            }
            Self::List(items) => {
                tagged(8, items.len() as u64);
                items.iter().for_each(|item| item.encode(out, depth + 1));
            }
            Self::Struct(fields) => {
                tagged(9, fields.len() as u64);
                for (name, value) in fields {
                    varint::put_bytes(out, name.as_bytes());
                    value.encode(out, depth + 1);
                }
            }
        }
    }

    fn decode(input: &mut Cursor<'a>, depth: u32) -> Option<Self> {
        let (tag, number) = (input.number()?, input.number()?);
        let field = |input: &mut Cursor<'a>| {
            Some((String::from_utf8_lossy(input.bytes()?), Self::decode(input, depth + 1)?))
        };
        Some(match tag {
            0 => Self::Null,
            _ if depth >= MAX_NESTING => return None,
            1 => Self::Bool(number != 0),
            2 => Self::Signed(varint::unzigzag(number)),
            3 => Self::Unsigned(number),
            4 => Self::Hex(number),
            5 => Self::Float(f64::from_bits(number)),
            6 => Self::Text(String::from_utf8_lossy(input.take(number)?)),
            7 => Self::Bytes(input.take(number)?.into()),
            8 => Self::List((0..number).map(|_| Self::decode(input, depth + 1)).collect::<Option<_>>()?),
            9 => Self::Struct((0..number).map(|_| field(input)).collect::<Option<_>>()?),
            _ => return None,
        })
    }
}

/// Events, with their values packed apart until they are asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events {
    pub rows: Vec<Event>,
    values: Vec<u8>,
}

impl Events {
    pub fn push<'a>(&mut self, event: Event, values: impl IntoIterator<Item = Value<'a>>) {
        self.push_with(event, |out| values.into_iter().for_each(|value| value.encode(out, 0)));
    }

    /// The values of one of [`Events::rows`], in the order of its type's fields.
    pub fn values(&self, event: &Event) -> impl Iterator<Item = Value<'_>> + use<'_> {
        let mut input = Cursor(self.packed(event));
        std::iter::from_fn(move || Value::decode(&mut input, 0))
    }

    pub(crate) fn packed(&self, event: &Event) -> &[u8] {
        &self.values[event.values_start..][..event.values_len as usize]
    }

    pub(crate) fn push_with(&mut self, event: Event, pack: impl FnOnce(&mut Vec<u8>)) {
        let values_start = self.values.len();
        pack(&mut self.values);
        self.rows.push(Event {
            values_start,
            values_len: (self.values.len() - values_start) as u32,
            ..event
        });
    }

    pub(super) fn clear(&mut self) {
        self.rows.clear();
        self.values.clear();
    }
}
