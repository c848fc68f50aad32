//! Names the methods that are traced.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use super::Agent;
use crate::clr::{FunctionId, FunctionInfo, Metadata, MethodSignature, Token, lock, plain_type_name};
use crate::protocol::{Method, MethodKind, Parameter};
use crate::values::{Plan, argument_names};

/// What a hook is told about its method. Compiled code holds its address, so it is never freed.
pub struct Traced {
    pub id: u32,
    pub function: FunctionId,
    pub kind: MethodKind,
    pub plan: OnceLock<Option<Plan>>,
}

impl Traced {
    pub fn new(
        agent: &Agent,
        method: Option<Method>,
        function: FunctionId,
        kind: MethodKind,
    ) -> &'static Self {
        let unknown = || Method { name: "[unknown]".into(), kind, ..Method::default() };
        let id = agent.channel.define_method(method.unwrap_or_else(unknown));
        Box::leak(Box::new(Self { id, function, kind, plan: OnceLock::new() }))
    }
}

#[derive(Default)]
pub struct Methods(Mutex<HashMap<(FunctionId, MethodKind), &'static Traced>>);

impl Methods {
    /// The same for each of the times that tiering compiles a method.
    pub fn get(&self, agent: &Agent, function: FunctionId, kind: MethodKind) -> &'static Traced {
        if let Some(known) = lock(&self.0).get(&(function, kind)) {
            return known;
        }
        let method = agent.info.function(function).and_then(|info| describe(agent, &info, kind));
        lock(&self.0).entry((function, kind)).or_insert_with(|| Traced::new(agent, method, function, kind))
    }

    /// The runtime gives the ids of unloaded functions to new ones.
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

impl Agent {
    /// Whether the settings choose a function for hooks.
    pub fn traces(&self, function: FunctionId) -> bool {
        self.modules.traces(function) && {
            let wanted = lock(&self.settings).methods.clone();
            let method = || describe(self, &self.info.function(function)?, MethodKind::Managed);
            wanted.is_empty() || method().is_some_and(|method| wanted.hit_name(&method))
        }
    }
}

pub fn describe(agent: &Agent, info: &FunctionInfo, mut kind: MethodKind) -> Option<Method> {
    let module = agent.modules.get(info.module)?;
    let metadata = module.metadata()?;
    let member = metadata.method(info.token)?;
    let mut path = metadata.type_path(member.owner)?;
    let mut name = member.name;
    if let [_, .., innermost] = &path[..]
        && let Some(source) = state_machine_source(innermost).filter(|_| name == "MoveNext")
    {
        (name, kind) = (source.into(), MethodKind::Body);
        path.pop();
    }

    let class_arguments = agent.info.class(info.class).map(|class| class.arguments).unwrap_or_default();
    let names = [(&class_arguments, member.owner), (&info.arguments, info.token)]
        .map(|(arguments, owner)| argument_names(agent.modules, arguments, metadata.type_parameters(owner)));
    let (mut parameters, mut return_type) = (Vec::new(), String::new());
    if let Some(signature) = MethodSignature::parse(&member.signature) {
        return_type = signature.result.name(metadata, [&names[0], &names[1]]);
        for (spelled, position) in signature.parameters.iter().zip(1..) {
            let (name, is_out) = metadata.parameter(info.token, position).unwrap_or_default();
            let mut type_name = spelled.name(metadata, [&names[0], &names[1]]);
            if is_out && type_name.starts_with("ref ") {
                type_name.replace_range(..3, "out");
            }
            parameters.push(Parameter { name, type_name });
        }
    }
    let (module_path, type_name) = (module.path.clone(), plain_type_name(&path));
    Some(Method { module_path, type_name, name, token: info.token, kind, parameters, return_type })
}

/// The method whose body the compiler moved into a type named `<Method>d__3` or, for a lambda, `<Method>d`.
fn state_machine_source(type_name: &str) -> Option<&str> {
    let (method, rest) = type_name.strip_prefix('<')?.rsplit_once('>')?;
    (rest == "d" || rest.starts_with("d__") || rest.starts_with("d`")).then_some(method)
}

/// Since .NET 9 the runtime dispatches exceptions in managed code, which would seem to throw them all.
pub fn is_exception_dispatch(metadata: Metadata, method: Token) -> bool {
    const TYPES: [&str; 3] = [
        "System.Runtime.EH",
        "System.Runtime.StackFrameIterator",
        "System.Runtime.ExceptionServices.InternalCalls",
    ];
    let owner = metadata.method(method).and_then(|method| metadata.type_name(method.owner));
    owner.is_some_and(|name| TYPES.contains(&name.as_str()))
}
