//! Values as DebugTools encodes them: an ECMA-335 element type, then little-endian content.

use rustc_hash::FxHashMap;
use tracesift_dotnet_agent::protocol::Definition;
use tracesift_dotnet_agent::protocol::wire::{Put, Reader};

use crate::values::element_count;
use crate::{Type, Value, tag};

const END: u8 = 0x00;
const STRING: u8 = 0x0e;
const POINTER: u8 = 0x0f;
const STRUCT: u8 = 0x11;
const CLASS: u8 = 0x12;
const MATRIX: u8 = 0x14;
const OBJECT: u8 = 0x1c;
const VECTOR: u8 = 0x1d;

fn put_count(out: &mut Vec<u8>, count: usize) {
    out.extend((count as u32).to_le_bytes());
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    put_count(out, text.encode_utf16().count() + 1);
    out.extend(text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
}

pub fn encode_arguments<'v, 'a: 'v>(values: impl ExactSizeIterator<Item = &'v Value<'a>>) -> Vec<u8> {
    let mut out = Vec::new();
    put_count(&mut out, values.len());
    for value in values {
        // DebugTools stops reading arguments at a marker, so one that is missing gets a name.
        if matches!(value, Value::Unset | Value::Unreadable | Value::TooLarge) {
            let type_ = Type { name: value.to_string(), ..Type::default() };
            encode(&Value::Object { type_: &type_, fields: None }, &mut out);
        } else {
            encode(value, &mut out);
        }
    }
    out
}

fn element_type(value: Option<&Value>) -> u8 {
    match value {
        Some(Value::Primitive { tag, .. }) => *tag,
        Some(Value::Void) => tag::VOID,
        Some(Value::Pointer { .. }) => POINTER,
        Some(Value::Object { type_, .. }) if type_.is_struct => STRUCT,
        _ => OBJECT,
    }
}

pub fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Void => out.push(tag::VOID),
        Value::Null => out.extend([CLASS, 0, 0, 0, 0]),
        Value::Unset | Value::Unreadable | Value::TooLarge => out.extend([END, END]),
        Value::Cycle(_) => out.extend([END, CLASS]),
        Value::Primitive { tag, bits } => {
            out.push(*tag);
            out.extend(&bits.to_le_bytes()[..tag::size(*tag).unwrap_or(8)]);
        }
        Value::String { text, missing } => {
            out.push(STRING);
            put_text(out, &if *missing == 0 { text.clone() } else { format!("{text}…") });
        }
        Value::Object { type_, fields } => {
            out.push(if type_.is_struct { STRUCT } else { CLASS });
            put_text(out, &type_.name);
            // The type's token and module, which tracesift does not keep.
            out.extend([0; 8]);
            let fields = fields.as_deref().unwrap_or_default();
            put_count(out, fields.len());
            fields.iter().for_each(|(_, value)| encode(value, out));
        }
        Value::Array { dimensions, items, .. } => {
            let is_whole = element_count(dimensions) == items.len() as u64;
            if is_whole && dimensions.len() > 1 {
                out.push(MATRIX);
                put_count(out, dimensions.len());
                out.push(element_type(items.first()));
                dimensions.iter().for_each(|&length| put_count(out, length as usize));
            } else {
                out.extend([VECTOR, element_type(items.first())]);
                put_count(out, items.len() + usize::from(!is_whole));
            }
            items.iter().chain((!is_whole).then_some(&Value::TooLarge)).for_each(|item| encode(item, out));
        }
        Value::Pointer { target, .. } => match &**target {
            Value::String { text, .. } => {
                out.extend([POINTER, tag::CHAR, tag::CHAR]);
                put_text(out, text);
            }
            target => {
                out.extend([
                    POINTER,
                    element_type(Some(target).filter(|it| element_type(Some(it)) != tag::CHAR)),
                ]);
                encode(target, out);
            }
        },
    }
}

/// Re-encodes DebugTools' values as the agent would have written them.
#[derive(Default)]
pub struct Decoder {
    types: FxHashMap<Type, u32>,
    /// The definitions of those types.
    pub definitions: Vec<u8>,
}

fn count(input: &mut Reader) -> Option<usize> {
    input.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
}

/// The UTF-16 of a text, which is absent for null.
fn text<'a>(input: &mut Reader<'a>) -> Option<Option<&'a [u8]>> {
    let length = count(input)?;
    let bytes = input.bytes(length * 2)?;
    Some(bytes.split_last_chunk::<2>().map(|(text, _terminator)| text))
}

impl Decoder {
    pub fn arguments(&mut self, bytes: &[u8]) -> Vec<u8> {
        let (mut input, mut out) = (Reader(bytes), Vec::new());
        let whole = count(&mut input)
            .and_then(|count| (0..count).try_for_each(|_| self.value(&mut input, &mut out, 0)));
        whole.map_or_else(|| vec![tag::UNREADABLE], |()| out)
    }

    pub fn result(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        self.value(&mut Reader(bytes), &mut out, 0).map_or_else(|| vec![tag::UNREADABLE], |()| out)
    }

    fn type_id(&mut self, name: String, is_struct: bool, field_count: usize) -> u32 {
        let fields = (1..=field_count).map(|position| format!("#{position}")).collect();
        let next = self.types.len() as u32;
        *self.types.entry(Type { name, is_struct, fields }).or_insert_with_key(|type_| {
            Definition::Type(type_.clone()).write(&mut self.definitions);
            next
        })
    }

    fn value(&mut self, input: &mut Reader, out: &mut Vec<u8>, nesting: usize) -> Option<()> {
        let nesting = Some(nesting + 1).filter(|&nesting| nesting <= tag::MAX_NESTING)?;
        match input.byte()? {
            tag::VOID => out.push(tag::VOID),
            STRING => string(input, out)?,
            END if input.byte()? == END => out.push(tag::TOO_LARGE),
            END => {
                out.push(tag::CYCLE);
                out.number(self.type_id("object".into(), false, 0));
            }
            kind @ (CLASS | OBJECT | STRUCT) => self.object(kind == STRUCT, input, out, nesting)?,
            kind @ (VECTOR | MATRIX) => self.array(kind == MATRIX, input, out, nesting)?,
            POINTER => {
                // DebugTools does not keep the address.
                out.extend([tag::POINTER, 0]);
                match input.byte()? {
                    END => input.byte().and_then(|_| self.value(input, out, nesting))?,
                    tag::CHAR if input.0.first() == Some(&tag::CHAR) => {
                        input.byte().and_then(|_| string(input, out))?
                    }
                    _ => self.value(input, out, nesting)?,
                }
            }
            primitive => {
                out.push(primitive);
                out.extend(input.bytes(tag::size(primitive)?)?);
            }
        }
        Some(())
    }

    fn object(
        &mut self,
        is_struct: bool,
        input: &mut Reader,
        out: &mut Vec<u8>,
        nesting: usize,
    ) -> Option<()> {
        let Some(name) = text(input)? else {
            out.push(tag::NULL);
            return Some(());
        };
        let name: Vec<u16> = name.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)).collect();
        let field_count = input.bytes(8).and_then(|_token_and_module| count(input))?;
        let mut fields = Vec::new();
        (0..field_count).try_for_each(|_| self.value(input, &mut fields, nesting))?;
        let id = self.type_id(String::from_utf16_lossy(&name), is_struct, field_count);
        let is_shallow = fields.iter().all(|&byte| byte == tag::TOO_LARGE);
        out.push(if is_shallow { tag::SHALLOW } else { tag::OBJECT });
        out.number(id);
        if !is_shallow {
            out.number(id);
            out.append(&mut fields);
        }
        Some(())
    }

    fn array(
        &mut self,
        is_matrix: bool,
        input: &mut Reader,
        out: &mut Vec<u8>,
        nesting: usize,
    ) -> Option<()> {
        let rank = if is_matrix { count(input)? } else { 1 };
        let element = input.byte()?;
        if element == END {
            out.push(tag::NULL);
            return Some(());
        }
        let dimensions: Vec<u64> = (0..rank).map(|_| Some(count(input)? as u64)).collect::<Option<_>>()?;
        out.push(tag::ARRAY);
        let name =
            format!("{}[{}]", tag::keyword(element).unwrap_or("object"), ",".repeat(rank.checked_sub(1)?));
        out.number(self.type_id(name, false, 0));
        out.list(&dimensions, |out, &length| out.number(length));
        (0..element_count(&dimensions)).try_for_each(|_| self.value(input, out, nesting))?;
        out.push(tag::END);
        Some(())
    }
}

fn string(input: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
    match text(input)? {
        None => out.push(tag::NULL),
        Some(text) => {
            out.push(tag::STRING);
            out.count(text.len() / 2);
            out.blob(text);
        }
    }
    Some(())
}
