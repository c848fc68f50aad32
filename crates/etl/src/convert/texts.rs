//! The names of images and methods, as the bytes that their records have. Few are ever needed.

use crate::bytes::{Fields, at};
use crate::decode::Method;

/// Where some bytes are kept. They come from one record, so a `u16` holds their length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Text(usize);

/// Where a method's name is kept, followed by the place of its type's.
#[derive(Clone, Copy, Debug)]
pub(super) struct MethodName(Text);

impl MethodName {
    /// Differs from that of every other.
    pub fn number(self) -> u64 {
        self.0.0 as u64
    }
}

#[derive(Debug, Default)]
pub(super) struct Texts {
    bytes: Vec<u8>,
    /// A rundown lists the methods of a type together.
    last_type: Option<Text>,
}

impl Texts {
    pub fn add(&mut self, bytes: &[u8]) -> Text {
        let text = Text(self.bytes.len());
        self.bytes.extend((bytes.len() as u16).to_le_bytes());
        self.bytes.extend_from_slice(bytes);
        text
    }

    pub fn get(&self, Text(start): Text) -> &[u8] {
        &self.bytes[start + 2..][..u16::from_le_bytes(at(&self.bytes, start)).into()]
    }

    pub fn add_method(&mut self, method: &Method<'_>) -> MethodName {
        let same = |known| Some((known, method.names.strip_prefix(self.get(known))?.strip_prefix(&[0; 2])?));
        let (owner, rest) = self.last_type.and_then(same).unwrap_or_else(|| {
            let mut fields = Fields::new(method.names);
            (self.add(fields.wide().0), fields.rest)
        });
        self.last_type = Some(owner);
        let name = self.add(Fields::new(rest).wide().0);
        self.bytes.extend(owner.0.to_le_bytes());
        MethodName(name)
    }

    /// `Namespace.Type.Method`
    pub fn method(&self, MethodName(text): MethodName) -> String {
        let name = self.get(text);
        let owner = Text(usize::from_le_bytes(at(&self.bytes, text.0 + 2 + name.len())));
        Method::full_name(&[self.get(owner), &[0; 2], name].concat())
    }
}
