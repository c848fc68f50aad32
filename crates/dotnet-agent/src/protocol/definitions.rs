//! The names behind the numbers in events. Methods and types are numbered from 0 in the order of definition.

use super::wire::{Put, Reader};

#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    Process { pid: u32, executable: String },
    Method(Method),
    Type(Type),
    ThreadName { thread: u32, name: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method {
    pub module_path: String,
    /// With its namespace. A nested type is `Outer+Inner`.
    pub type_name: String,
    pub name: String,
    pub token: u32,
    pub kind: MethodKind,
    pub parameters: Vec<Parameter>,
    pub return_type: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MethodKind {
    #[default]
    Managed,
    /// The compiler's state machine for the async method or iterator of this name.
    Body,
    ManagedToUnmanaged,
    UnmanagedToManaged,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Type {
    pub name: String,
    pub is_struct: bool,
    /// Inherited fields come first.
    pub fields: Vec<String>,
}

impl Definition {
    /// Appends this as one blob, so that a reader can tell when all of it has arrived.
    pub fn write(&self, output: &mut Vec<u8>) {
        let mut body = Vec::new();
        match self {
            Self::Process { pid, executable } => {
                body.push(0);
                body.number(*pid);
                body.text(executable);
            }
            Self::Method(method) => {
                body.extend([1, method.kind as u8]);
                body.number(method.token);
                for text in [&method.module_path, &method.type_name, &method.name, &method.return_type] {
                    body.text(text);
                }
                body.list(&method.parameters, |body, parameter| {
                    body.text(&parameter.name);
                    body.text(&parameter.type_name);
                });
            }
            Self::Type(Type { name, is_struct, fields }) => {
                body.extend([2, u8::from(*is_struct)]);
                body.text(name);
                body.list(fields, |body, field| body.text(field));
            }
            Self::ThreadName { thread, name } => {
                body.push(3);
                body.number(*thread);
                body.text(name);
            }
        }
        output.blob(&body);
    }

    pub fn read(input: &mut Reader) -> Option<Self> {
        use MethodKind::*;
        let mut body = Reader(input.blob()?);
        Some(match body.byte()? {
            0 => Self::Process { pid: body.number()?, executable: body.text()? },
            1 => Self::Method(Method {
                kind: *[Managed, Body, ManagedToUnmanaged, UnmanagedToManaged].get(body.byte()? as usize)?,
                token: body.number()?,
                module_path: body.text()?,
                type_name: body.text()?,
                name: body.text()?,
                return_type: body.text()?,
                parameters: body
                    .list(|body| Some(Parameter { name: body.text()?, type_name: body.text()? }))?,
            }),
            2 => Self::Type(Type {
                is_struct: body.byte()? != 0,
                name: body.text()?,
                fields: body.list(Reader::text)?,
            }),
            3 => Self::ThreadName { thread: body.number()?, name: body.text()? },
            _ => return None,
        })
    }
}

/// The last part of a path from either system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// A type's name without its namespace.
pub fn short_type_name(name: &str) -> &str {
    let outermost = name.split(['<', '+']).next().unwrap_or(name);
    outermost.rfind('.').map_or(name, |dot| &name[dot + 1..])
}

impl Method {
    /// `Namespace.Type.Method`
    pub fn full_name(&self) -> String {
        self.name_in(&self.type_name)
    }

    /// `Type.Method`
    pub fn short_name(&self) -> String {
        self.name_in(short_type_name(&self.type_name))
    }

    fn name_in(&self, owner: &str) -> String {
        if owner.is_empty() { self.name.clone() } else { format!("{owner}.{}", self.name) }
    }

    pub fn module_name(&self) -> &str {
        file_name(&self.module_path)
    }

    /// `int (string text, ref int count)`, or nothing if the signature is not known.
    pub fn signature(&self) -> String {
        let parameters: Vec<_> =
            self.parameters.iter().map(|it| format!("{} {}", it.type_name, it.name)).collect();
        if self.return_type.is_empty() {
            String::new()
        } else {
            format!("{} ({})", self.return_type, parameters.join(", "))
        }
    }
}

impl MethodKind {
    pub fn is_transition(self) -> bool {
        matches!(self, Self::ManagedToUnmanaged | Self::UnmanagedToManaged)
    }

    pub fn name(self) -> &'static str {
        ["managed", "body", "M2U", "U2M"][self as usize]
    }
}
