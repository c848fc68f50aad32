//! `IMetaDataImport2`: the names and signatures in one module.

use super::com::{call, status, text};
use super::*;

const TYPE_REFERENCE: Token = 0x01;
const TYPE_DEFINITION: Token = 0x02;

#[derive(Clone, Copy)]
pub struct Metadata(pub(super) Interface);

/// A method or a field.
pub struct Member {
    pub owner: Token,
    pub name: String,
    pub attributes: u32,
    /// A method's `CorMethodImpl` bits.
    pub implementation: u32,
    pub signature: Vec<u8>,
}

impl Member {
    pub fn is_static(&self) -> bool {
        self.attributes & 0x10 != 0
    }
}

pub fn is_definition(token: Token) -> bool {
    token >> 24 == TYPE_DEFINITION
}

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

fn copy_blob(start: *const u8, length: u32) -> Vec<u8> {
    // SAFETY: the runtime has just given this range of the module's metadata.
    unsafe { items(start, length) }.to_vec()
}

impl Metadata {
    pub fn method(self, token: Token) -> Option<Member> {
        let (mut owner, mut attributes, mut implementation) = (0, 0, 0);
        let (mut blob, mut size) = (std::ptr::null(), 0);
        let (to_owner, flags, more) = (&raw mut owner, &raw mut attributes, &raw mut implementation);
        let (to_blob, to_size) = (&raw mut blob, &raw mut size);
        let name = text(|name, room, length| {
            call!(self.0, 30, token, to_owner, name, room, length, flags, to_blob, to_size, ABSENT, more)
        })?;
        Some(Member { owner, name, attributes, implementation, signature: copy_blob(blob, size) })
    }

    pub fn methods(self) -> impl Iterator<Item = Token> {
        (0x0600_0001..0x0700_0000).take_while(move |&token: &Token| status!(self.0, 61, token) != 0)
    }

    /// The blob that a token for locals stands for.
    pub fn signature(self, token: Token) -> Option<Vec<u8>> {
        let (mut blob, mut size) = (std::ptr::null(), 0);
        call!(self.0, 41, token, &raw mut blob, &raw mut size).map(|()| copy_blob(blob, size))
    }

    pub fn has_attribute(self, owner: Token, name: &str) -> bool {
        let (name, mut blob, mut size) = (wide(name), 0usize, 0u32);
        status!(self.0, 60, owner, name.as_ptr(), &raw mut blob, &raw mut size) == OK
    }

    pub fn field(self, token: Token) -> Option<Member> {
        let (mut owner, mut attributes, mut blob, mut size) = (0, 0, std::ptr::null(), 0);
        let (to_owner, flags, to_blob, to_size) =
            (&raw mut owner, &raw mut attributes, &raw mut blob, &raw mut size);
        let name = text(|name, room, length| {
            call!(
                self.0, 57, token, to_owner, name, room, length, flags, to_blob, to_size, ABSENT, ABSENT,
                ABSENT
            )
        })?;
        Some(Member { owner, name, attributes, implementation: 0, signature: copy_blob(blob, size) })
    }

    /// The name of a parameter, counted from 1, and whether it is `out`.
    pub fn parameter(self, method: Token, position: u32) -> Option<(String, bool)> {
        const IN_OUT: u32 = 3;
        const OUT: u32 = 2;
        let (mut token, mut attributes): (Token, u32) = (0, 0);
        call!(self.0, 52, method, position, &raw mut token)?;
        let flags = &raw mut attributes;
        let name = text(|name, capacity, length| {
            call!(self.0, 59, token, ABSENT, ABSENT, name, capacity, length, flags, ABSENT, ABSENT, ABSENT)
        })?;
        Some((name, attributes & IN_OUT == OUT))
    }

    /// A type's own name, and the type that it is nested in.
    fn name_and_encloser(self, token: Token) -> Option<(String, Option<Token>)> {
        let mut outer: Token = 0;
        if is_definition(token) {
            let name = text(|name, capacity, length| {
                call!(self.0, 12, token, name, capacity, length, ABSENT, ABSENT)
            })?;
            return Some((name, call!(self.0, 62, token, &raw mut outer).map(|()| outer)));
        }
        let name =
            text(|name, capacity, length| call!(self.0, 14, token, &raw mut outer, name, capacity, length))?;
        Some((name, Some(outer).filter(|outer| outer >> 24 == TYPE_REFERENCE)))
    }

    /// The names of a defined or referenced type and of those around it, outermost first.
    pub fn type_path(self, token: Token) -> Option<Vec<String>> {
        let (name, outer) = self.name_and_encloser(token)?;
        let mut path = outer.map_or(Some(Vec::new()), |outer| self.type_path(outer))?;
        path.push(name);
        Some(path)
    }

    /// `Namespace.Outer+Inner`, without the counts of type parameters.
    pub fn type_name(self, token: Token) -> Option<String> {
        Some(plain_type_name(&self.type_path(token)?))
    }

    pub fn find_type(self, path: &[String]) -> Option<Token> {
        path.iter().try_fold(0, |outer: Token, name| {
            let (name, mut token) = (wide(name), 0);
            call!(self.0, 9, name.as_ptr(), outer, &raw mut token).map(|()| token)
        })
    }

    /// Whether the type is public, and whether it is an interface.
    pub fn type_traits(self, token: Token) -> Option<(bool, bool)> {
        let mut flags = 0u32;
        call!(self.0, 12, token, ABSENT, 0u32, ABSENT, &raw mut flags, ABSENT)?;
        Some((matches!(flags & 7, 1 | 2), flags & 0x20 != 0))
    }

    pub fn base_type_name(self, token: Token) -> Option<String> {
        let mut base: Token = 0;
        call!(self.0, 12, token, ABSENT, 0u32, ABSENT, ABSENT, &raw mut base)?;
        (base & 0xff_ffff != 0 && base >> 24 <= TYPE_DEFINITION).then(|| self.type_name(base))?
    }

    pub fn is_value_type(self, token: Token) -> bool {
        matches!(self.base_type_name(token).as_deref(), Some("System.ValueType" | "System.Enum"))
            && self.type_name(token).as_deref() != Some("System.Enum")
    }

    pub fn fields(self, owner: Token) -> Vec<Token> {
        self.enumerate(|cursor, token, count| call!(self.0, 20, cursor, owner, token, 1u32, count))
    }

    /// The names of a type's or a method's type parameters.
    pub fn type_parameters(self, owner: Token) -> Vec<String> {
        let tokens =
            self.enumerate(|cursor, token, count| call!(self.0, 65, cursor, owner, token, 1u32, count));
        let name = |token: Token| {
            text(|name, room, length| {
                call!(self.0, 66, token, ABSENT, ABSENT, ABSENT, ABSENT, name, room, length)
            })
        };
        tokens.into_iter().map(|token| name(token).unwrap_or_default()).collect()
    }

    fn enumerate(self, next: impl Fn(*mut usize, *mut Token, *mut u32) -> Option<()>) -> Vec<Token> {
        let (mut cursor, mut token, mut count, mut tokens) = (0, 0, 0, Vec::new());
        while next(&raw mut cursor, &raw mut token, &raw mut count).is_some() && count == 1 {
            tokens.push(token);
        }
        call!(self.0, 3, cursor);
        tokens
    }
}

pub fn plain_type_name(path: &[String]) -> String {
    let parts = path.iter().map(|name| match name.rsplit_once('`') {
        Some((plain, count)) if count.parse::<u32>().is_ok() => plain,
        _ => name,
    });
    parts.collect::<Vec<_>>().join("+")
}
