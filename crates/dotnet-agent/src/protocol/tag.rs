//! How a value is written: one of these bytes, then what its comment says.
//!
//! The primitives have their numbers from ECMA-335 and are followed by their little-endian bytes.
//! A *type* is the id of a [`Definition::Type`](super::Definition::Type).

pub const VOID: u8 = 0x01;
pub const BOOL: u8 = 0x02;
pub const CHAR: u8 = 0x03;
pub const I8: u8 = 0x04;
pub const U8: u8 = 0x05;
pub const I16: u8 = 0x06;
pub const U16: u8 = 0x07;
pub const I32: u8 = 0x08;
pub const U32: u8 = 0x09;
pub const I64: u8 = 0x0a;
pub const U64: u8 = 0x0b;
pub const F32: u8 = 0x0c;
pub const F64: u8 = 0x0d;
pub const ISIZE: u8 = 0x18;
pub const USIZE: u8 = 0x19;
pub const FUNCTION_POINTER: u8 = 0x1b;

/// The full length, then a blob of the UTF-16 that was kept.
pub const STRING: u8 = 0x20;
pub const NULL: u8 = 0x21;
/// The type that names it, the type that lists its fields, then a value for each field.
pub const OBJECT: u8 = 0x22;
/// The type of an object whose fields lie beyond the chosen depth.
pub const SHALLOW: u8 = 0x23;
/// The type of an object that contains itself.
pub const CYCLE: u8 = 0x24;
/// The type, the list of dimensions, then the values that were kept, up to an [`END`].
pub const ARRAY: u8 = 0x25;
/// The type, the list of dimensions, the tag of a primitive, then a blob of the elements that were kept.
pub const PACKED_ARRAY: u8 = 0x26;
pub const END: u8 = 0x27;
/// The address, then the value it points to.
pub const POINTER: u8 = 0x28;
/// An `out` argument on entry, or an argument that a call cannot change on return.
pub const UNSET: u8 = 0x29;
/// Memory that is not mapped or has moved, or a type whose layout the runtime did not tell.
pub const UNREADABLE: u8 = 0x2a;
/// Past the limit on one value's size or nesting.
pub const TOO_LARGE: u8 = 0x2b;

/// How far objects, arrays and pointers nest at most.
pub const MAX_NESTING: usize = 64;

/// The tag, C# keyword and runtime name of each primitive.
pub const PRIMITIVES: [(u8, &str, &str); 14] = [
    (BOOL, "bool", "System.Boolean"),
    (CHAR, "char", "System.Char"),
    (I8, "sbyte", "System.SByte"),
    (U8, "byte", "System.Byte"),
    (I16, "short", "System.Int16"),
    (U16, "ushort", "System.UInt16"),
    (I32, "int", "System.Int32"),
    (U32, "uint", "System.UInt32"),
    (I64, "long", "System.Int64"),
    (U64, "ulong", "System.UInt64"),
    (F32, "float", "System.Single"),
    (F64, "double", "System.Double"),
    (ISIZE, "nint", "System.IntPtr"),
    (USIZE, "nuint", "System.UIntPtr"),
];

/// The size of a primitive or function pointer.
#[inline]
pub fn size(tag: u8) -> Option<usize> {
    match tag {
        BOOL | I8 | U8 => Some(1),
        CHAR | I16 | U16 => Some(2),
        I32 | U32 | F32 => Some(4),
        I64 | U64 | F64 | ISIZE | USIZE | FUNCTION_POINTER => Some(8),
        _ => None,
    }
}

/// The C# keyword for a primitive.
pub fn keyword(tag: u8) -> Option<&'static str> {
    PRIMITIVES.iter().find(|primitive| primitive.0 == tag).map(|primitive| primitive.1)
}
