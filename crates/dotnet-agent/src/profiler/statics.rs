//! Reads static fields.

use super::Agent;
use crate::clr::{ClassId, ClassInfo, Member, Spelled, StaticKind, Token, lock};
use crate::values::{Capture, Shape, Types, property_name};

struct Field {
    id: (ClassId, Token),
    kind: StaticKind,
    shape: Shape,
    domain: usize,
}

pub fn read(agent: &'static Agent, name: &str, os_thread: u32, depth: u32) -> Result<Vec<u8>, String> {
    let follow_pointers = lock(&agent.settings).follow_pointers;
    let field = find(agent, name)?;
    let needs_thread = matches!(field.kind, StaticKind::PerThread | StaticKind::PerContext);
    if needs_thread && os_thread == 0 {
        return Err(format!("each thread has its own {name}; choose one with --tid"));
    }
    let read = |thread: Option<usize>| {
        if needs_thread && thread.is_none() {
            return Err(format!("the process has no managed thread {os_thread}"));
        }
        let address = agent.info.static_address(field.kind, field.id, field.domain, thread.unwrap_or(0));
        let address = address
            .ok_or_else(|| format!("{name} cannot be read yet: its class has not been initialised"))?;
        let mut capture = Capture::new(&agent.types, follow_pointers);
        // SAFETY: the runtime gave the field's address, and is suspended.
        unsafe { capture.value(&field.shape, address, depth) };
        Ok(capture.bytes)
    };
    let outcome = agent.info.while_suspended(|| agent.threads.with(os_thread, read));
    outcome.unwrap_or_else(|| {
        Err("the runtime cannot be paused to read the field; that needs .NET 5 or later".into())
    })
}

struct Candidate {
    type_name: String,
    class: ClassId,
    info: ClassInfo,
    token: Token,
    member: Member,
}

fn find(agent: &Agent, name: &str) -> Result<Field, String> {
    const LITERAL: u32 = 0x40;
    let mut types = lock(&agent.types);
    let Candidate { type_name, class, info, token, member } = only_candidate(agent, &types, name)?;
    if !member.is_static() {
        return Err(format!("{name} is not static"));
    } else if member.attributes & LITERAL != 0 {
        return Err(format!("{name} is a constant, which has no storage to read"));
    } else if !info.arguments.is_empty() {
        return Err(format!(
            "{type_name} is generic, and the runtime shows profilers no static field of such a type"
        ));
    }
    let unreadable = || format!("the runtime does not describe {name}");
    let [domain] = agent.info.domains(info.module).ok_or_else(unreadable)?[..] else {
        return Err(format!("several AppDomains each have their own {name}"));
    };
    let scope = types.scope((info.module, info.token), Vec::new()).ok_or_else(unreadable)?;
    let shape = types.shape(&Spelled::of_field(&member.signature).ok_or_else(unreadable)?, &scope);
    Ok(Field {
        id: (class, token),
        kind: agent.info.static_kind(class, token).ok_or_else(unreadable)?,
        shape,
        domain,
    })
}

/// The one loaded type with the field, whose full name is the given one or else ends with it.
fn only_candidate(agent: &Agent, types: &Types, name: &str) -> Result<Candidate, String> {
    let (wanted, field) =
        name.rsplit_once('.').ok_or_else(|| format!("{name} names no field; write it as Type.field"))?;
    let normal = |name: &str| format!(".{}", name.to_lowercase().replace('+', "."));
    let mut is_loaded = false;
    let candidate = |forms: &Vec<ClassId>| {
        let class = *forms.first()?;
        let info = agent.info.class(class)?;
        let metadata = agent.modules.metadata(info.module)?;
        let type_name =
            metadata.type_name(info.token).filter(|name| normal(name).ends_with(&normal(wanted)))?;
        is_loaded = true;
        let (token, member) = (metadata.fields(info.token).into_iter())
            .filter_map(|token| Some((token, metadata.field(token)?)))
            .filter(|(_, member)| normal(property_name(&member.name)) == normal(field))
            .min_by_key(|(_, member)| property_name(&member.name) != field)?;
        Some(Candidate { type_name, class, info, token, member })
    };
    let mut found: Vec<Candidate> = types.loaded.by_origin.values().filter_map(candidate).collect();
    let is_exact = |candidate: &Candidate| normal(&candidate.type_name) == normal(wanted);
    if found.iter().any(is_exact) {
        found.retain(is_exact);
    }
    if found.len() > 1 {
        let mut names: Vec<String> = found.into_iter().map(|candidate| candidate.type_name).collect();
        names.sort();
        return Err(format!("{wanted} is ambiguous; it may be {}", names.join(" or ")));
    }
    found.pop().ok_or_else(|| match is_loaded {
        true => format!("{wanted} has no field {field}"),
        false => format!("the process has loaded no type {wanted}"),
    })
}
