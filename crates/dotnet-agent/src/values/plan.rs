//! What to copy when a method is entered and left.

use super::placement::{Allocator, Place};
use super::{Scope, Shape, Types, argument_names};
use crate::clr::{FunctionId, Metadata, MethodSignature, Spelled, Token};

pub struct Plan {
    pub has_this: bool,
    pub arguments: Vec<Slot>,
    pub result: Slot,
    /// Whether the call can change an argument.
    pub has_references: bool,
}

pub struct Slot {
    pub shape: Shape,
    /// `None` after an argument of unknown size.
    pub place: Option<Place>,
    pub is_out: bool,
}

impl Plan {
    /// Made at the first call, by when the runtime has loaded the structs that are passed.
    pub fn new(function: FunctionId, types: &mut Types) -> Option<Self> {
        let modules = types.modules;
        let info = modules.info.function(function)?;
        let metadata = modules.metadata(info.module)?;
        let method = metadata.method(info.token)?;
        let signature = MethodSignature::parse(&method.signature)?;

        let class = Some(info.class)
            .filter(|&class| class != 0)
            .or_else(|| types.class_of_shared_code(function, (info.module, method.owner)));
        let class_arguments =
            class.and_then(|class| modules.info.class(class)).map(|it| it.arguments).unwrap_or_default();
        let mut scope = types.scope((info.module, method.owner), class_arguments)?;
        scope.names[1] = argument_names(modules, &info.arguments, metadata.type_parameters(info.token));
        scope.arguments[1] = info.arguments;

        // Shared code learns its type arguments from `this` if it can, and else from a hidden argument.
        let this_tells_class = signature.has_this
            && scope.arguments[1].is_empty()
            && !metadata.is_value_type(method.owner)
            && !metadata.type_traits(method.owner)?.1;
        let has_context = !this_tells_class && is_shared(&scope, types);
        let hidden = usize::from(signature.has_this) + usize::from(has_context);

        let shape = types.shape(&signature.result, &scope);
        let (place, allocator) = Allocator::for_method(&shape, hidden, types).unzip();
        let result = Slot { shape, place, is_out: false };
        let mut allocator = allocator.filter(|_| !signature.has_variable_arguments);
        Some(Self::with(&signature, (metadata, info.token), result, |parameter| {
            let shape = types.shape(parameter, &scope);
            let place = allocator.as_mut().and_then(|allocator| allocator.argument(&shape, types));
            allocator.take_if(|_| place.is_none());
            (shape, place)
        }))
    }

    /// Rewritten code itself tells where each value is, and the class of each unknown shape.
    pub fn for_probes(signature: &MethodSignature, metadata: Metadata, token: Token) -> Self {
        let shape = |spelled: &Spelled| Shape::of(spelled, |_| Shape::Unknown);
        let result = Slot { shape: shape(&signature.result), place: None, is_out: false };
        Self::with(signature, (metadata, token), result, |parameter| (shape(parameter), None))
    }

    fn with(
        signature: &MethodSignature,
        (metadata, token): (Metadata, Token),
        result: Slot,
        mut locate: impl FnMut(&Spelled) -> (Shape, Option<Place>),
    ) -> Self {
        let slot = |(parameter, position)| {
            let (shape, place) = locate(parameter);
            let is_out = matches!(shape, Shape::ByReference(_))
                && metadata.parameter(token, position).is_some_and(|(_, is_out)| is_out);
            Slot { shape, place, is_out }
        };
        let arguments: Vec<Slot> = signature.parameters.iter().zip(1..).map(slot).collect();
        let has_references = arguments.iter().any(|slot| matches!(slot.shape, Shape::ByReference(_)));
        Self { has_this: signature.has_this, arguments, result, has_references }
    }
}

fn is_shared(scope: &Scope, types: &Types) -> bool {
    let class_is_withheld = scope.arguments[0].len() < scope.names[0].len();
    class_is_withheld || scope.arguments.iter().flatten().any(|&argument| types.is_shared(argument))
}
