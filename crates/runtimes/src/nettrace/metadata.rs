//! The descriptions of a stream's events.

use tracesift_etl::decode::ClrEvent;
use tracesift_etl::schema::{Extent, Field, Layout, Schema, Type, clr_event};
use tracesift_etl::{Descriptor, Fields};
use tracesift_plan::{Guid, known};

use super::blocks::{Rows, sized, string};

const OBJECT: u32 = 1;
const ARRAY: u32 = 19;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Sample,
    ProcessInfo,
    Code(ClrEvent),
    IlMap { is_rundown: bool },
    Other,
}

pub struct Metadata {
    pub id: u16,
    pub role: Role,
    pub schema: Schema,
}

/// Each description in a block, with its id.
pub(super) fn read(mut block: Fields<'_>, is_version_6: bool) -> Vec<(u32, Metadata)> {
    if !is_version_6 {
        return Rows::new(block, false).filter_map(|row| old(Fields::new(row.payload))).collect();
    }
    sized(&mut block);
    std::iter::from_fn(|| sized(&mut block)).filter_map(new).collect()
}

fn describe(provider: String, id: u32, version: u8, name: String, fields: Vec<Field>) -> Metadata {
    let guid = known::guid_of(&provider).unwrap_or_else(|| Guid::of_name(&provider));
    let descriptor =
        Descriptor { provider: guid, id: id.try_into().unwrap_or(u16::MAX), ..Descriptor::default() };
    let role = match (&*provider, id) {
        ("Microsoft-DotNETCore-SampleProfiler", 0) => Role::Sample,
        ("Microsoft-DotNETCore-EventPipe", 1) => Role::ProcessInfo,
        (_, 190) if guid == known::DOTNET_RUNTIME => Role::IlMap { is_rundown: false },
        (_, 150) if guid == known::DOTNET_RUNDOWN => Role::IlMap { is_rundown: true },
        _ => ClrEvent::of(&descriptor).map_or(Role::Other, Role::Code),
    };
    // The runtime describes none of its own events.
    let built_in = clr_event(guid, descriptor.id, version).filter(|_| fields.is_empty());
    let layout = built_in
        .unwrap_or_else(|| Layout { name: if name.is_empty() { id.to_string() } else { name }, fields });
    Metadata { id: descriptor.id, role, schema: Schema::new(provider, guid, layout) }
}

fn scalar(code: u32, is_version_6: bool) -> Type {
    match code {
        3 => Type::Bool(4),
        4 => Type::Char(2),
        5 | 7 | 9 | 11 => Type::Signed(1 << ((code - 5) / 2)),
        6 | 8 | 10 | 12 => Type::Unsigned(1 << ((code - 6) / 2)),
        13 => Type::Float32,
        14 => Type::Float64,
        16 if is_version_6 => Type::SystemTime,
        16 => Type::FileTime,
        17 => Type::Guid,
        18 => Type::Wide,
        20 | 21 => Type::Varint { signed: code == 20 },
        23 => Type::Char(1),
        26 => Type::Bool(1),
        _ => Type::Unknown,
    }
}

fn array(element: Field, count: Extent) -> Field {
    let element = if element.count.is_some() {
        Field::new(element.name.clone(), Type::Struct(vec![element]))
    } else {
        element
    };
    Field { count: Some(count), ..element }
}

/// An EventSource puts the members of a self-describing event in one structure with no name.
fn flattened(fields: Vec<Field>) -> Vec<Field> {
    let members = |field: Field| match field.kind {
        Type::Struct(members) if field.name.is_empty() && field.count.is_none() => members,
        _ if field.name.is_empty() => vec![Field { name: "value".to_owned(), ..field }],
        _ => vec![field],
    };
    fields.into_iter().flat_map(members).collect()
}

fn old(mut input: Fields<'_>) -> Option<(u32, Metadata)> {
    const SECOND_FIELD_LIST: u8 = 2;
    let (number, provider, id, name) = (input.u32()?, input.wide().text(), input.u32()?, input.wide().text());
    let version = input.skip(8)?.u32()? as u8;
    let mut fields = old_fields(input.skip(4)?, false, 0).unwrap_or_default();
    while let (Some(length), Some(tag)) = (input.u32(), input.u8())
        && let Some(content) = input.take(length as usize)
    {
        if tag == SECOND_FIELD_LIST {
            fields = old_fields(&mut Fields::new(content), true, 0).unwrap_or_default();
        }
    }
    Some((number, describe(provider, id, version, name, flattened(fields))))
}

/// The second form of the list gives each field's size, and its name before its type.
fn old_fields(input: &mut Fields<'_>, second_form: bool, depth: usize) -> Option<Vec<Field>> {
    let count = input.u32().filter(|_| depth < MAX_DEPTH)?;
    let field = |_| {
        if !second_form {
            let field = old_type(input, false, depth)?;
            return Some(Field { name: input.wide().text(), ..field });
        }
        let length = input.u32()?.checked_sub(4)?;
        let mut own = Fields::new(input.take(length as usize)?);
        let name = own.wide().text();
        Some(Field { name, ..old_type(&mut own, true, depth)? })
    };
    (0..count).map(field).collect()
}

fn old_type(input: &mut Fields<'_>, second_form: bool, depth: usize) -> Option<Field> {
    Some(match input.u32()? {
        OBJECT => Field::new("", Type::Struct(old_fields(input, second_form, depth + 1)?)),
        ARRAY if second_form && depth < MAX_DEPTH => {
            array(old_type(input, true, depth + 1)?, Extent::Prefixed)
        }
        code => Field::new("", scalar(code, false)),
    })
}

fn new(mut input: Fields<'_>) -> Option<(u32, Metadata)> {
    let (number, provider) = (input.varint()? as u32, string(&mut input)?.into_owned());
    let (id, name) = (input.varint()? as u32, string(&mut input)?.into_owned());
    let fields = new_fields(&mut input, 0).unwrap_or_default();
    let version = sized(&mut input).and_then(event_version).unwrap_or(0);
    Some((number, describe(provider, id, version, name, flattened(fields))))
}

fn event_version(mut options: Fields<'_>) -> Option<u8> {
    loop {
        match options.u8()? {
            9 => return options.u8(),
            1 | 8 => _ = options.skip(1)?,
            3 => _ = options.skip(8)?,
            7 => _ = options.skip(16)?,
            4 | 5 => _ = string(&mut options)?,
            6 => _ = (string(&mut options)?, string(&mut options)?),
            _ => return None,
        }
    }
}

fn new_fields(input: &mut Fields<'_>, depth: usize) -> Option<Vec<Field>> {
    let count = input.u16()?;
    let field = |_| {
        let mut own = sized(input)?;
        let name = string(&mut own)?.into_owned();
        Some(Field { name, ..new_type(&mut own, depth)? })
    };
    (0..count).map(field).collect()
}

fn new_type(input: &mut Fields<'_>, depth: usize) -> Option<Field> {
    Some(match input.u8().filter(|_| depth < MAX_DEPTH)?.into() {
        OBJECT => Field::new("", Type::Struct(new_fields(input, depth + 1)?)),
        ARRAY => array(new_type(input, depth + 1)?, Extent::Prefixed),
        22 => array(new_type(input, depth + 1)?, Extent::Fixed(input.u16()?)),
        // The size and place of data that lies after the fields, and so stays in the event's raw bytes.
        24 | 25 => new_type(input, depth + 1).map(|_| Field::new("", Type::Hex(4)))?,
        code => Field::new("", scalar(code, true)),
    })
}
