//! The .NET runtime's method and module events. Their ids and addresses are 64-bit in every process.

use crate::bytes::{Fields, Wide};

#[derive(Clone, Copy, Debug)]
pub struct Method<'a> {
    pub module: u64,
    pub start: u64,
    pub size: u32,
    /// A stub of the runtime, which is no method.
    pub is_helper: bool,
    /// The rest of the payload, which starts with the names of the type and of the method.
    pub names: &'a [u8],
}

impl<'a> Method<'a> {
    pub fn parse(mut fields: Fields<'a>) -> Option<Self> {
        let (module, start, size) = (fields.skip(8)?.u64()?, fields.u64()?, fields.u32()?);
        let is_helper = fields.skip(4)?.u32()? & 0x10 != 0;
        Some(Self { module, start, size, is_helper, names: fields.rest })
    }

    /// `Namespace.Type.Method`, from [`Method::names`].
    pub fn full_name(names: &[u8]) -> String {
        let mut fields = Fields::new(names);
        let (owner, name) = (fields.wide().text(), fields.wide().text());
        if owner.is_empty() { name } else { format!("{owner}.{name}") }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ClrModule<'a> {
    pub id: u64,
    pub path: Wide<'a>,
}

impl<'a> ClrModule<'a> {
    pub fn parse(mut fields: Fields<'a>) -> Option<Self> {
        Some(Self { id: fields.u64()?, path: fields.skip(16)?.wide() })
    }
}
