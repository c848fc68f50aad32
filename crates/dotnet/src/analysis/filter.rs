//! Which calls are wanted. Each list accepts what any of its entries does, and all lists must accept.

use super::Patterns;
use crate::{Call, CallValues, Method, Names, Value, tag};

#[derive(Clone, Debug, Default)]
pub struct NameFilter {
    pub module: Patterns,
    pub type_name: Patterns,
    pub method: Patterns,
}

impl NameFilter {
    fn is_empty(&self) -> bool {
        self.module.is_empty() && self.type_name.is_empty() && self.method.is_empty()
    }

    pub fn accepts(&self, method: &Method) -> bool {
        (self.module.is_empty() || self.module.hit_module(method))
            && (self.type_name.is_empty() || self.type_name.hit_type(&method.type_name))
            && (self.method.is_empty() || self.method.hit_name(method))
    }
}

/// Values of which a call must have at least one, anywhere in its arguments or result.
#[derive(Clone, Debug, Default)]
pub struct ValueFilter {
    /// As in [`Value::Primitive`].
    pub primitives: Vec<(u8, u64)>,
    pub void: bool,
    pub strings: Patterns,
    pub type_names: Patterns,
}

impl ValueFilter {
    pub fn is_empty(&self) -> bool {
        self.primitives.is_empty() && !self.void && self.strings.is_empty() && self.type_names.is_empty()
    }

    fn accepts(&self, value: &Value) -> bool {
        match value {
            Value::Primitive { tag: tag::BOOL, bits } => {
                self.primitives.contains(&(tag::BOOL, (*bits).min(1)))
            }
            Value::Primitive { tag, bits } => self.primitives.contains(&(*tag, *bits)),
            Value::String { text, .. } => self.strings.hit(&[text]),
            Value::Object { type_, .. } => {
                let without_arguments = type_.name.split('<').next().unwrap_or_default();
                self.type_names.hit_type(&type_.name) || self.type_names.hit_type(without_arguments)
            }
            _ => false,
        }
    }

    /// The way to the first wanted value, such as `order.Items[2].Name`, and that value.
    pub fn find<'v, 'a>(&self, values: &'v CallValues<'a>) -> Option<(String, &'v Value<'a>)> {
        let arguments = values.arguments.iter().flat_map(|argument| {
            std::iter::once(&argument.value).chain(&argument.value_after).map(|value| (argument.name, value))
        });
        arguments.chain(values.result.iter().map(|value| ("return", value))).find_map(|(name, value)| {
            let void = (self.void && *value == Value::Void).then_some((String::new(), value));
            let (way, found) = void.or_else(|| value.find(&|value| self.accepts(value)))?;
            Some((format!("{name}{way}"), found))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub include: Patterns,
    pub exclude: Patterns,
    /// For any of a call's callers.
    pub called_from: Patterns,
    pub own: NameFilter,
    /// For its direct caller.
    pub parent: NameFilter,
    pub only_transitions: bool,
    pub values: ValueFilter,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        [&self.include, &self.exclude, &self.called_from].iter().all(|patterns| patterns.is_empty())
            && (self.own.is_empty() && self.parent.is_empty())
            && (!self.only_transitions && self.values.is_empty())
    }

    fn verdict(&self, method: &Method) -> Verdict {
        Verdict {
            as_callee: (self.include.is_empty() || self.include.hit_method(method))
                && !self.exclude.hit_method(method)
                && self.own.accepts(method)
                && (!self.only_transitions || method.kind.is_transition()),
            as_parent: self.parent.accepts(method),
            as_origin: self.called_from.hit_method(method),
        }
    }
}

#[derive(Clone, Copy)]
struct Verdict {
    as_callee: bool,
    as_parent: bool,
    as_origin: bool,
}

/// Applies a filter to the calls of one process, and looks at each method's names only once.
pub struct Matcher<'a> {
    filter: &'a Filter,
    verdicts: Vec<Verdict>,
    needs_parent: bool,
    needs_values: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        let (needs_parent, needs_values) = (!filter.parent.is_empty(), !filter.values.is_empty());
        Self { filter, verdicts: Vec::new(), needs_parent, needs_values }
    }

    #[inline]
    fn verdict(&mut self, names: &Names, method: u32) -> Verdict {
        self.verdicts.get(method as usize).copied().unwrap_or_else(|| {
            self.verdicts
                .extend(names.methods[self.verdicts.len()..].iter().map(|it| self.filter.verdict(it)));
            self.filter.verdict(names.method(method))
        })
    }

    /// Must see each thread's calls in order. `origin` is that thread's: it follows the depth of the
    /// outermost running call that fits `called_from`.
    #[inline]
    pub fn accepts(
        &mut self,
        names: &Names,
        call: &Call,
        caller: Option<u32>,
        origin: &mut Option<u32>,
    ) -> bool {
        let verdict = self.verdict(names, call.method);
        if !self.filter.called_from.is_empty() && origin.is_none_or(|depth| depth >= call.depth) {
            *origin = verdict.as_origin.then_some(call.depth);
            return false;
        }
        verdict.as_callee
            && (!self.needs_parent || caller.is_some_and(|caller| self.verdict(names, caller).as_parent))
            && (!self.needs_values || self.filter.values.find(&call.values(names)).is_some())
    }
}
