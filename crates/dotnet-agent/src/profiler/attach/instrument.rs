//! Adds the calls to the probes to one method.
//!
//! They are *managed* indirect calls, whose convention is the platform's own. So a probe runs like a hook:
//! without a transition, inside handlers too, and with the garbage collector held up.

use super::probes;
use crate::clr::*;
use crate::il::{Additions, Body, Code, Unfit, Wrapped};
use crate::profiler::Agent;
use crate::profiler::methods::{Traced, is_exception_dispatch};
use crate::values::{Plan, Shape};

/// A probe serves all instantiations of its method, and no notice of the runtime names this function.
pub const NO_FUNCTION: FunctionId = usize::MAX;

/// `void (native int)` and `void (typedref)`.
const TAKES_ADDRESS: [u8; 4] = [0x00, 1, 0x01, 0x18];
const TAKES_TYPED_ADDRESS: [u8; 4] = [0x00, 1, 0x01, 0x16];

pub struct Original {
    key: MethodKey,
    metadata: Metadata,
    member: Member,
    body: Vec<u8>,
}

impl Original {
    /// `None` for a method without IL.
    pub fn read(agent: &Agent, key: MethodKey) -> Option<Self> {
        let metadata = agent.modules.metadata(key.0)?;
        Some(Self { key, metadata, body: agent.info.body(key)?, member: metadata.method(key.1)? })
    }

    /// Gives the reason if it must be left alone.
    pub fn check(&self, agent: &Agent) -> Result<(), &'static str> {
        const RUNTIME_ASYNC: u32 = 0x2000;
        if self.member.implementation & RUNTIME_ASYNC != 0 {
            return Err("the runtime itself makes it asynchronous");
        }
        if agent.modules.core_library().0 == self.key.0 {
            let marker = "System.Runtime.CompilerServices.IntrinsicAttribute";
            let is_intrinsic =
                [self.key.1, self.member.owner].map(|it| self.metadata.has_attribute(it, marker));
            if is_intrinsic.contains(&true) || is_exception_dispatch(self.metadata, self.key.1) {
                return Err("it is part of the runtime's own machinery");
            }
        }
        let body = Body::parse(&self.body).map_err(Unfit::reason)?;
        let signature =
            MethodSignature::parse(&self.member.signature).ok_or("its signature is not understood")?;
        self.locals_with_result(&body, &signature).ok_or(Unfit::TooLarge.reason())?;
        body.wrap(&Additions::default()).map(drop).map_err(Unfit::reason)
    }

    /// The signature of the locals with one more for the result, and that one's number.
    fn locals_with_result(&self, body: &Body, signature: &MethodSignature) -> Option<(Vec<u8>, u16)> {
        let locals = if body.locals == 0 { None } else { Some(self.metadata.signature(body.locals)?) };
        add_local(locals.as_deref(), &signature.blobs[0])
    }

    pub fn with_probes(&self, agent: &Agent, traced: &'static Traced, with_values: bool) -> Option<Wrapped> {
        let (body, signature) =
            (Body::parse(&self.body).ok()?, MethodSignature::parse(&self.member.signature)?);
        let emitter = agent.info.emitter(self.key.0)?;
        let mut additions = Additions::default();
        if signature.result != Spelled::Void {
            let (locals, index) = self.locals_with_result(&body, &signature)?;
            additions.result = Some((emitter.signature(&locals)?, index));
        }
        let plan = traced.plan.get_or_init(|| Some(Plan::for_probes(&signature, self.metadata, self.key.1)));
        let takes_address = emitter.signature(&TAKES_ADDRESS)?;
        if let Some(plan) = plan.as_ref().filter(|_| with_values) {
            let takes_typed_address = emitter.signature(&TAKES_TYPED_ADDRESS)?;
            let offer = |code: &mut Code, blob: &[u8]| {
                match struct_or_parameter(blob) {
                    Some(leaf) => code
                        .with_type(emitter.type_(leaf)?)
                        .call(probes::TYPED_VALUE as usize, takes_typed_address),
                    None => code.call(probes::VALUE as usize, takes_address),
                };
                Some(())
            };
            if let Some((_, local)) = additions.result {
                offer(additions.on_return.local_address(local), &signature.blobs[0])?;
            }
            for (index, (slot, blob)) in plan.arguments.iter().zip(&signature.blobs[1..]).enumerate() {
                let index = u16::try_from(index + usize::from(plan.has_this)).ok()?;
                offer(additions.on_entry.argument_address(index), blob)?;
                if matches!(slot.shape, Shape::ByReference(_)) {
                    // Once it refers to something else, what it referred to cannot be found.
                    let code = &mut additions.on_return;
                    offer(
                        if body.assigns(index) { code.constant(0) } else { code.argument_address(index) },
                        blob,
                    )?;
                }
            }
        }
        let Additions { on_entry, on_return, on_unwind, .. } = &mut additions;
        for (code, probe) in [on_entry, on_return, on_unwind].into_iter().zip(probes::ENTER_RETURN_UNWIND) {
            code.constant(std::ptr::from_ref(traced) as usize).call(probe as usize, takes_address);
        }
        body.wrap(&additions).ok()
    }
}
