//! Signature blobs (ECMA-335, II.23.2).

use super::{Metadata, Token};
use crate::protocol::tag;
use crate::protocol::wire::Reader;

/// A type as a signature spells it.
#[derive(Clone, Debug, PartialEq)]
pub enum Spelled {
    Void,
    /// A [`tag`]; also that of a function pointer.
    Primitive(u8),
    String,
    Object,
    TypedReference,
    Named {
        token: Token,
        is_value_type: bool,
        arguments: Vec<Spelled>,
    },
    Array {
        element: Box<Spelled>,
        rank: usize,
    },
    Pointer(Box<Spelled>),
    ByReference(Box<Spelled>),
    ClassParameter(usize),
    MethodParameter(usize),
}

#[derive(Debug, PartialEq)]
pub struct MethodSignature {
    pub has_this: bool,
    pub has_variable_arguments: bool,
    pub result: Spelled,
    pub parameters: Vec<Spelled>,
    /// The bytes of the result's type, and then of each parameter's.
    pub blobs: Vec<Vec<u8>>,
}

impl MethodSignature {
    pub fn parse(blob: &[u8]) -> Option<Self> {
        method(&mut Reader(blob))
    }
}

fn method(input: &mut Reader) -> Option<MethodSignature> {
    let convention = input.byte()?;
    if convention & 0x10 != 0 {
        compressed(input)?;
    }
    let count = compressed(input)?;
    let mut blobs = Vec::new();
    let mut next = || {
        let (before, type_) = (input.0, spelled(input)?);
        blobs.push(before[..before.len() - input.0.len()].to_vec());
        Some(type_)
    };
    Some(MethodSignature {
        has_this: convention & 0x20 != 0,
        has_variable_arguments: convention & 0xf == 5,
        result: next()?,
        parameters: (0..count).map(|_| next()).collect::<Option<_>>()?,
        blobs,
    })
}

/// Appends a type to a signature of locals, and gives the new local's number. `None` if it is full.
pub fn add_local(locals: Option<&[u8]>, type_: &[u8]) -> Option<(Vec<u8>, u16)> {
    const LOCALS: u8 = 7;
    let mut types = Reader(locals.unwrap_or(&[LOCALS, 0]).strip_prefix(&[LOCALS])?);
    let index = u16::try_from(compressed(&mut types)?).ok().filter(|&index| index < 0xfffe)?;
    let count = match u32::from(index) + 1 {
        count @ ..0x80 => &[count as u8][..],
        count @ 0x80..0x4000 => &(0x8000 | count as u16).to_be_bytes(),
        count => &(0xc000_0000 | count).to_be_bytes(),
    };
    Some(([&[LOCALS], count, types.0, type_].concat(), index))
}

/// The struct or type parameter that a type is, or leads to as a pointer or `ref`.
pub fn struct_or_parameter(blob: &[u8]) -> Option<&[u8]> {
    let mut input = Reader(blob);
    loop {
        match input.0 {
            [0x11 | 0x13 | 0x1e, ..] | [0x15, 0x11, ..] => return Some(input.0),
            [0x0f | 0x10, ..] => drop(input.byte()),
            [0x1f | 0x20, ..] => drop((input.byte(), compressed(&mut input))),
            _ => return None,
        }
    }
}

fn compressed(input: &mut Reader) -> Option<usize> {
    let first = input.byte()?;
    let (mask, more) = match first {
        ..0x80 => (0x7f, 0),
        0x80..0xc0 => (0x3f, 1),
        _ => (0x1f, 3),
    };
    Some(
        input
            .bytes(more)?
            .iter()
            .fold(usize::from(first & mask), |value, &byte| value << 8 | usize::from(byte)),
    )
}

fn spelled(input: &mut Reader) -> Option<Spelled> {
    Some(match input.byte()? {
        tag::VOID => Spelled::Void,
        0x0e => Spelled::String,
        0x0f => Spelled::Pointer(Box::new(spelled(input)?)),
        0x10 => Spelled::ByReference(Box::new(spelled(input)?)),
        kind @ (0x11 | 0x12) => {
            let coded = compressed(input)? as Token;
            let table = [0x0200_0000, 0x0100_0000].get(coded as usize & 3)?;
            Spelled::Named { token: table | coded >> 2, is_value_type: kind == 0x11, arguments: Vec::new() }
        }
        0x13 => Spelled::ClassParameter(compressed(input)?),
        0x14 => {
            let (element, rank) = (Box::new(spelled(input)?), compressed(input)?);
            for _sizes_then_bounds in 0..2 {
                for _ in 0..compressed(input)? {
                    compressed(input)?;
                }
            }
            Spelled::Array { element, rank }
        }
        0x15 => {
            let Spelled::Named { token, is_value_type, .. } = spelled(input)? else { return None };
            let arguments = (0..compressed(input)?).map(|_| spelled(input)).collect::<Option<_>>()?;
            Spelled::Named { token, is_value_type, arguments }
        }
        0x16 => Spelled::TypedReference,
        tag::FUNCTION_POINTER => method(input).map(|_| Spelled::Primitive(tag::FUNCTION_POINTER))?,
        0x1c => Spelled::Object,
        0x1d => Spelled::Array { element: Box::new(spelled(input)?), rank: 1 },
        0x1e => Spelled::MethodParameter(compressed(input)?),
        // A custom modifier and its token.
        0x1f | 0x20 => compressed(input).and_then(|_| spelled(input))?,
        primitive => tag::size(primitive).map(|_| Spelled::Primitive(primitive))?,
    })
}

pub fn array_name(element: &str, rank: usize) -> String {
    format!("{element}[{}]", ",".repeat(rank.saturating_sub(1)))
}

pub fn generic_name(name: String, arguments: &[String]) -> String {
    if arguments.is_empty() { name } else { format!("{name}<{}>", arguments.join(", ")) }
}

impl Spelled {
    pub fn of_field(blob: &[u8]) -> Option<Self> {
        spelled(&mut Reader(blob.get(1..)?))
    }

    /// The type in C# notation, given what to call the class's and the method's type parameters.
    pub fn name(&self, metadata: Metadata, parameters: [&[String]; 2]) -> String {
        let name = |inner: &Self| inner.name(metadata, parameters);
        match self {
            Self::Void => "void".into(),
            Self::Primitive(primitive) => tag::keyword(*primitive).unwrap_or("delegate*").into(),
            Self::String => "string".into(),
            Self::Object => "object".into(),
            Self::TypedReference => "System.TypedReference".into(),
            Self::Named { token, arguments, .. } => generic_name(
                metadata.type_name(*token).unwrap_or_default(),
                &arguments.iter().map(name).collect::<Vec<_>>(),
            ),
            Self::Array { element, rank } => array_name(&name(element), *rank),
            Self::Pointer(target) => name(target) + "*",
            Self::ByReference(target) => format!("ref {}", name(target)),
            Self::ClassParameter(index) => parameters[0].get(*index).cloned().unwrap_or_default(),
            Self::MethodParameter(index) => parameters[1].get(*index).cloned().unwrap_or_default(),
        }
    }
}
