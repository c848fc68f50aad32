//! Finds the class that a signature means by a struct, among the forms that generic types have.

use super::memory::read_checked;
use super::types::SHARED;
use super::{Origin, Scope, Types, class_name};
use crate::clr::{ClassId, FunctionId, Spelled, generic_name};
use crate::protocol::tag;

impl Types {
    /// The loaded class of a value type, with reference types among its arguments in their shared form.
    pub(super) fn find_struct(&mut self, spelled: &Spelled, scope: &Scope) -> Option<ClassId> {
        let (origins, arguments) = match spelled {
            Spelled::Named { token, arguments, .. } => {
                (self.loaded.resolve(self.modules, scope.module, *token), &arguments[..])
            }
            _ => (self.loaded.find(self.modules, &[scope.name(spelled)]), &[][..]),
        };
        let found = match self.loaded.can_ask() {
            true => self.ask_for_instances(&origins, arguments, scope)?,
            false => self.seen_instances(&origins, arguments, scope)?,
        };
        // Copies of one assembly serve equally well, but types that merely share a name do not.
        let outline = |&class: &ClassId| {
            let metadata = self.modules.metadata(self.modules.info.class(class)?.module)?;
            let (size, fields) = self.modules.info.layout(class)?;
            let field =
                |[token, offset]: [u32; 2]| metadata.field(token).map(|it| (it.name, it.signature, offset));
            Some((size, fields.into_iter().map(field).collect::<Vec<_>>()))
        };
        let (first, others) = found.split_first()?;
        others.iter().all(|other| outline(other) == outline(first)).then_some(*first)
    }

    fn seen_instances(
        &mut self,
        origins: &[Origin],
        arguments: &[Spelled],
        scope: &Scope,
    ) -> Option<Vec<ClassId>> {
        let wanted: Vec<String> =
            arguments.iter().map(|it| self.layout_key(it, scope)).collect::<Option<_>>()?;
        let fits = |class: &ClassId| {
            self.modules.info.class(*class).is_some_and(|info| {
                let keys = info.arguments.iter().map(|&argument| self.class_key(argument, true));
                keys.collect::<Option<Vec<_>>>().as_ref() == Some(&wanted)
            })
        };
        let instance = |origin| self.loaded.by_origin.get(origin)?.iter().copied().find(fits);
        Some(origins.iter().filter_map(instance).collect())
    }

    fn ask_for_instances(
        &mut self,
        origins: &[Origin],
        arguments: &[Spelled],
        scope: &Scope,
    ) -> Option<Vec<ClassId>> {
        let arguments: Vec<_> =
            arguments.iter().map(|it| self.layout_class(it, scope)).collect::<Option<_>>()?;
        Some(origins.iter().filter_map(|&origin| self.loaded.ask(origin, arguments.clone())).collect())
    }

    /// The class for a type argument in the form of a generic struct that is sure to be loaded.
    fn layout_class(&mut self, spelled: &Spelled, scope: &Scope) -> Option<ClassId> {
        let name = match (spelled, scope.argument(spelled)) {
            (Spelled::Named { is_value_type: true, .. }, _) => return self.find_struct(spelled, scope),
            (_, Some(class)) if self.class_key(class, false)? != SHARED => return Some(class),
            (Spelled::Primitive(tag), _) => tag::PRIMITIVES.iter().find(|primitive| primitive.0 == *tag)?.2,
            _ => SHARED,
        };
        let core_library = self.modules.core_library().0;
        self.loaded
            .ask((core_library, self.modules.metadata(core_library)?.find_type(&[name.into()])?), Vec::new())
    }

    /// Text that is equal for two type arguments if they give a generic struct the same layout.
    fn layout_key(&mut self, spelled: &Spelled, scope: &Scope) -> Option<String> {
        match spelled {
            Spelled::Primitive(primitive) => tag::keyword(*primitive).map(String::from),
            Spelled::Named { is_value_type: true, .. } => {
                let class = self.find_struct(spelled, scope)?;
                self.class_key(class, false)
            }
            Spelled::ClassParameter(_) | Spelled::MethodParameter(_) => {
                self.class_key(scope.argument(spelled)?, false)
            }
            _ => Some(SHARED.into()),
        }
    }

    /// As `layout_key`. With `only_shared`, a class that mentions a particular reference type has none.
    fn class_key(&self, class: ClassId, only_shared: bool) -> Option<String> {
        let value_type = self.modules.info.class(class).filter(|info| {
            self.modules.metadata(info.module).is_some_and(|metadata| metadata.is_value_type(info.token))
        });
        let Some(info) = value_type else {
            return (!only_shared || class_name(self.modules, class)? == SHARED).then(|| SHARED.into());
        };
        let name = self.modules.metadata(info.module)?.type_name(info.token)?;
        if let Some(primitive) = tag::PRIMITIVES.iter().find(|primitive| primitive.2 == name) {
            return Some(primitive.1.into());
        }
        let arguments = info.arguments.iter().map(|&argument| self.class_key(argument, only_shared));
        Some(generic_name(format!("{}:{}", info.module, info.token), &arguments.collect::<Option<Vec<_>>>()?))
    }

    /// Whether code that is instantiated with this class also serves other types.
    pub fn is_shared(&self, class: ClassId) -> bool {
        self.class_key(class, false).is_some_and(|key| key.contains(SHARED))
    }

    /// The class of a method whose code serves many instantiations, which the runtime does not tell.
    pub fn class_of_shared_code(&self, function: FunctionId, origin: Origin) -> Option<ClassId> {
        let loaded = self.loaded.by_origin.get(&origin)?;
        // A function id points into a chunk that starts with the class; its third byte tells how far.
        // That is internal to the runtime, so the result counts only if it is a form of the right type.
        const CHUNK_HEADER: usize = 24;
        let (mut start, mut class) = ([0; 3], [0; 8]);
        read_checked(function, &mut start)?;
        read_checked(function - CHUNK_HEADER - 8 * usize::from(start[2]), &mut class)?;
        Some(usize::from_le_bytes(class)).filter(|class| loaded.contains(class)).or_else(|| {
            let mut forms = loaded.iter().copied().filter(|&class| self.is_shared_form(class));
            forms.next().filter(|_| forms.next().is_none())
        })
    }

    /// Whether this is a form that instantiations of a generic type share.
    fn is_shared_form(&self, class: ClassId) -> bool {
        let mut arguments = self.modules.info.class(class).into_iter().flat_map(|info| info.arguments);
        arguments.any(|it| class_name(self.modules, it).as_deref() == Some(SHARED) || self.is_shared_form(it))
    }
}
