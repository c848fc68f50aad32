//! The methods and types of one process.

use std::sync::LazyLock;

use tracesift_dotnet_agent::protocol::{Definition, Method, Type};

/// Stands in where a cut file lacks a definition.
const UNKNOWN: &str = "[unknown]";

#[derive(Debug, Default)]
pub struct Names {
    pub methods: Vec<Method>,
    pub types: Vec<Type>,
}

impl Names {
    pub fn method(&self, id: u32) -> &Method {
        static MISSING: LazyLock<Method> =
            LazyLock::new(|| Method { name: UNKNOWN.into(), ..Method::default() });
        self.methods.get(id as usize).unwrap_or_else(|| &MISSING)
    }

    pub fn type_(&self, id: u32) -> &Type {
        static MISSING: LazyLock<Type> = LazyLock::new(|| Type { name: UNKNOWN.into(), ..Type::default() });
        self.types.get(id as usize).unwrap_or_else(|| &MISSING)
    }

    /// Adds a method or a type, and gives any other definition back.
    pub(crate) fn add(&mut self, definition: Definition) -> Option<Definition> {
        match definition {
            Definition::Method(method) => self.methods.push(method),
            Definition::Type(type_) => self.types.push(type_),
            other => return Some(other),
        }
        None
    }
}
