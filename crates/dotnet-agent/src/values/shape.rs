//! What the bytes of a value mean.

use crate::clr::{ClassId, Spelled};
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

/// Where a value is and, unless 0, the class that its type names: the runtime's `TypedReference`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TypedAddress {
    pub address: usize,
    pub class: ClassId,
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

impl Kind {
    /// Of a slot whose type is a class of this kind.
    pub fn shape(&self, class: ClassId, name: impl FnOnce() -> TypeId) -> Shape {
        match self {
            Self::Object | Self::String | Self::Array { .. } => Shape::Reference,
            Self::Primitive(primitive) => Shape::Primitive(*primitive),
            _ => Shape::Struct { class, name: name() },
        }
    }
}

pub struct Field {
    pub name: String,
    pub offset: usize,
    pub shape: Shape,
}

impl Shape {
    /// `named` gives the shape of a struct or a type parameter.
    pub fn of(spelled: &Spelled, named: impl FnOnce(&Spelled) -> Self) -> Self {
        match spelled {
            Spelled::Void => Self::Void,
            Spelled::Primitive(primitive) => Self::Primitive(*primitive),
            Spelled::Pointer(target) => Self::Pointer(Box::new(Self::of(target, named))),
            Spelled::ByReference(target) => Self::ByReference(Box::new(Self::of(target, named))),
            Spelled::String | Spelled::Object | Spelled::Array { .. } => Self::Reference,
            Spelled::Named { is_value_type: false, .. } => Self::Reference,
            _ => named(spelled),
        }
    }

    /// The same pointers and references, which lead to another shape.
    pub fn with_leaf(&self, leaf: Self) -> Self {
        match self {
            Self::Pointer(target) => Self::Pointer(Box::new(target.with_leaf(leaf))),
            Self::ByReference(target) => Self::ByReference(Box::new(target.with_leaf(leaf))),
            _ => leaf,
        }
    }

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
