//! Learns the names and layouts of classes.

use std::collections::HashMap;
use std::sync::Arc;

use super::loaded::{Loaded, Origin};
use super::{Class, Field, Kind, Shape, TypeId};
use crate::clr::{ClassId, Metadata, ModuleId, Modules, Spelled, Token, array_name, generic_name};
use crate::protocol::{Type, tag};

/// What stands for every reference type in code and layouts that instantiations share.
pub(super) const SHARED: &str = "System.__Canon";

pub struct Types {
    pub modules: &'static Modules,
    define: Box<dyn Fn(Type) -> TypeId + Send>,
    pub loaded: Loaded,
    classes: HashMap<ClassId, Arc<Class>>,
    ids: HashMap<Type, TypeId>,
}

/// What the type parameters in a signature stand for: the class's, then the method's.
pub struct Scope {
    pub module: ModuleId,
    pub metadata: Metadata,
    pub arguments: [Vec<ClassId>; 2],
    pub names: [Vec<String>; 2],
}

impl Scope {
    pub(super) fn argument(&self, spelled: &Spelled) -> Option<ClassId> {
        match spelled {
            Spelled::ClassParameter(index) => self.arguments[0].get(*index).copied(),
            Spelled::MethodParameter(index) => self.arguments[1].get(*index).copied(),
            _ => None,
        }
    }

    pub fn name(&self, spelled: &Spelled) -> String {
        spelled.name(self.metadata, [&self.names[0], &self.names[1]])
    }
}

/// The name of a class in C# notation.
pub fn class_name(modules: &Modules, class: ClassId) -> Option<String> {
    if let Some(array) = modules.info.array(class) {
        let element = class_name(modules, array.element).unwrap_or_else(|| "void*".into());
        return Some(array_name(&element, array.rank));
    }
    let info = modules.info.class(class)?;
    let metadata = modules.metadata(info.module)?;
    let name = metadata.type_name(info.token)?;
    let keyword = match name.as_str() {
        "System.String" => Some("string"),
        "System.Object" => Some("object"),
        _ => tag::PRIMITIVES.iter().find(|primitive| primitive.2 == name).map(|primitive| primitive.1),
    };
    let arguments = argument_names(modules, &info.arguments, metadata.type_parameters(info.token));
    Some(keyword.map_or_else(|| generic_name(name, &arguments), String::from))
}

/// The name of each type argument, or of its parameter where the code serves many.
pub fn argument_names(modules: &Modules, arguments: &[ClassId], mut parameters: Vec<String>) -> Vec<String> {
    for (parameter, &argument) in parameters.iter_mut().zip(arguments) {
        if let Some(name) = class_name(modules, argument).filter(|name| name != SHARED) {
            *parameter = name;
        }
    }
    parameters
}

impl Types {
    pub fn new(modules: &'static Modules, define: Box<dyn Fn(Type) -> TypeId + Send>) -> Self {
        Self { modules, define, loaded: Loaded::default(), classes: HashMap::new(), ids: HashMap::new() }
    }

    /// The runtime gives the ids of unloaded classes to new ones.
    pub fn module_unloads(&mut self, module: ModuleId) {
        self.loaded.remove_module(module);
        self.classes.clear();
    }

    pub fn id(&mut self, definition: Type) -> TypeId {
        *self.ids.entry(definition).or_insert_with_key(|definition| (self.define)(definition.clone()))
    }

    pub fn class(&mut self, id: ClassId) -> Option<Arc<Class>> {
        if !self.classes.contains_key(&id) {
            let class = Arc::new(self.describe(id)?);
            self.classes.insert(id, class);
        }
        self.classes.get(&id).cloned()
    }

    fn describe(&mut self, id: ClassId) -> Option<Class> {
        let name = class_name(self.modules, id)?;
        let kind = self.kind(id)?;
        let (mut size, mut fields) = (0, Vec::new());
        if !matches!(kind, Kind::String | Kind::Array { .. }) {
            size = self.modules.info.layout(id)?.0;
            self.add_fields(id, &mut fields)?;
        }
        let is_struct = !matches!(kind, Kind::Object | Kind::String | Kind::Array { .. });
        let names = fields.iter().map(|field| field.name.clone()).collect();
        Some(Class { id: self.id(Type { name, is_struct, fields: names }), kind, size, fields })
    }

    fn kind(&mut self, id: ClassId) -> Option<Kind> {
        if let Some(array) = self.modules.info.array(id) {
            let element = match array.element_type {
                0x0f | tag::FUNCTION_POINTER => Shape::Primitive(tag::USIZE),
                _ => self.shape_of_class(array.element),
            };
            return Some(Kind::Array { element, rank: array.rank });
        }
        let info = self.modules.info.class(id)?;
        let metadata = self.modules.metadata(info.module)?;
        if let Some(primitive) = primitive(metadata, info.token) {
            return Some(Kind::Primitive(primitive));
        }
        Some(match metadata.type_name(info.token)?.as_str() {
            "System.String" => Kind::String,
            _ if !metadata.is_value_type(info.token) => Kind::Object,
            "System.Nullable" => Kind::Nullable,
            "System.Span" | "System.ReadOnlySpan" => Kind::Span,
            "System.Numerics.Vector" => Kind::Vector,
            name if name.starts_with("System.Runtime.Intrinsics.Vector") => Kind::Vector,
            _ => Kind::Struct,
        })
    }

    /// The runtime lists only the fields that a class adds, so this walks up to `System.Object`.
    fn add_fields(&mut self, id: ClassId, fields: &mut Vec<Field>) -> Option<()> {
        let info = self.modules.info.class(id)?;
        if info.parent != 0 {
            self.add_fields(info.parent, fields)?;
        }
        let scope = self.scope((info.module, info.token), info.arguments)?;
        let mut own = self.modules.info.layout(id)?.1;
        own.sort_unstable();
        for [token, offset] in own {
            let field = scope.metadata.field(token)?;
            let shape =
                Spelled::of_field(&field.signature).map_or(Shape::Unknown, |it| self.shape(&it, &scope));
            let name = property_name(&field.name).to_owned();
            for hidden in fields.iter_mut().filter(|other| other.name.trim_start_matches("base.") == name) {
                hidden.name.insert_str(0, "base.");
            }
            fields.push(Field { name, offset: offset as usize, shape });
        }
        Some(())
    }

    pub fn scope(&self, (module, token): Origin, arguments: Vec<ClassId>) -> Option<Scope> {
        let metadata = self.modules.metadata(module)?;
        let names = argument_names(self.modules, &arguments, metadata.type_parameters(token));
        Some(Scope { module, metadata, arguments: [arguments, Vec::new()], names: [names, Vec::new()] })
    }

    fn shape_of_class(&mut self, class: ClassId) -> Shape {
        let name = class_name(self.modules, class).unwrap_or_default();
        self.named_shape(class, name).unwrap_or(Shape::Unknown)
    }

    fn named_shape(&mut self, class: ClassId, name: String) -> Option<Shape> {
        if self.modules.info.array(class).is_some() {
            return Some(Shape::Reference);
        }
        let kind = self.kind(class)?;
        Some(kind.shape(class, || self.id(Type { name, is_struct: true, fields: Vec::new() })))
    }

    pub fn shape(&mut self, spelled: &Spelled, scope: &Scope) -> Shape {
        Shape::of(spelled, |named| {
            let class = scope.argument(named).or_else(|| self.find_struct(named, scope));
            class.and_then(|class| self.named_shape(class, scope.name(named))).unwrap_or(Shape::Unknown)
        })
    }
}

/// The tag of a primitive type, or of the integer under an enum.
fn primitive(metadata: Metadata, token: Token) -> Option<u8> {
    if metadata.base_type_name(token)? == "System.Enum" {
        let mut fields = metadata.fields(token).into_iter().filter_map(|field| metadata.field(field));
        let Spelled::Primitive(tag) = Spelled::of_field(&fields.find(|field| !field.is_static())?.signature)?
        else {
            return None;
        };
        return Some(tag);
    }
    let name = metadata.type_name(token)?;
    tag::PRIMITIVES.iter().find(|primitive| primitive.2 == name).map(|primitive| primitive.0)
}

/// The name of the automatic property that a field is behind, or else the field's own.
pub fn property_name(field: &str) -> &str {
    field.strip_prefix('<').and_then(|rest| rest.strip_suffix(">k__BackingField")).unwrap_or(field)
}
