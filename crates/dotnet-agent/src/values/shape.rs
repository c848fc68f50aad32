//! What the bytes of a value mean.

use crate::clr::ClassId;
use crate::protocol::tag;

/// The id of a type's definition in the channel.
pub type TypeId = u32;

/// What a slot (an argument, a field or an element) holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Void,
    /// A [`tag`]. An enum is its underlying integer.
    Primitive(u8),
    /// An object, which tells its own class.
    Reference,
    /// `class` may be the form that instantiations share, so the name is kept apart.
    Struct {
        class: ClassId,
        name: TypeId,
    },
    Pointer(Box<Shape>),
    ByReference(Box<Shape>),
    Unknown,
}

pub struct Class {
    pub id: TypeId,
    pub kind: Kind,
    /// Of a value type's fields.
    pub size: usize,
    pub fields: Vec<Field>,
}

pub enum Kind {
    Object,
    String,
    Array {
        element: Shape,
        rank: usize,
    },
    Primitive(u8),
    Struct,
    /// A struct that is never passed in registers.
    Vector,
    Nullable,
    Span,
}

pub struct Field {
    pub name: String,
    pub offset: usize,
    pub shape: Shape,
}

impl Shape {
    /// The size, unless it takes a class to tell.
    pub fn scalar_size(&self) -> Option<usize> {
        match self {
            Self::Primitive(primitive) => tag::size(*primitive),
            Self::Reference | Self::Pointer(_) | Self::ByReference(_) => Some(8),
            Self::Void | Self::Struct { .. } | Self::Unknown => None,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Primitive(tag::F32 | tag::F64))
    }
}
