//! Answers questions about static fields, on a thread of its own.

use std::time::Duration;

use super::Agent;
use crate::clr::{ClassId, Spelled, StaticKind, Token, lock};
use crate::protocol::{Answer, Question, file, publish};
use crate::values::{Capture, Shape, class_name, property_name};

struct Field {
    id: (ClassId, Token),
    kind: StaticKind,
    shape: Shape,
    domain: usize,
}

pub fn serve(agent: &'static Agent) {
    let path = agent.channel.path(file::QUESTION);
    while agent.channel.path(file::ALIVE).exists() {
        if let Some(question) = std::fs::read(&path).ok().as_deref().and_then(Question::from_bytes) {
            let _ = std::fs::remove_file(&path);
            let _ = publish(&agent.channel.path(file::ANSWER), &Answer(answer(agent, &question)).to_bytes());
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn answer(agent: &'static Agent, question: &Question) -> Result<Vec<u8>, String> {
    let name = &question.name;
    let field = find(agent, name)?;
    let needs_thread = matches!(field.kind, StaticKind::PerThread | StaticKind::PerContext);
    if needs_thread && question.os_thread == 0 {
        return Err(format!("each thread has its own {name}; choose one with --tid"));
    }
    let address = |thread| agent.info.static_address(field.kind, field.id, field.domain, thread);
    // The runtime tells this kind of address, which never changes, only to a thread that it knows.
    let in_image = (field.kind == StaticKind::InImage).then(|| {
        std::thread::scope(|scope| {
            scope.spawn(|| agent.info.adopt_current_thread().and_then(|()| address(0))).join()
        })
    });
    let in_image = in_image.and_then(|joined| joined.ok()?);
    let read = |thread: Option<usize>| {
        if needs_thread && thread.is_none() {
            return Err(format!("the process has no managed thread {}", question.os_thread));
        }
        let address = in_image.or_else(|| address(thread.unwrap_or(0)));
        let address = address.ok_or_else(|| format!("{name} has not been initialised yet"))?;
        let mut capture = Capture::new(&agent.types, agent.settings.follow_pointers);
        // The runtime keeps a static struct in a box.
        let is_boxed = matches!(field.shape, Shape::Struct { .. }) && field.kind != StaticKind::InImage;
        // SAFETY: the runtime gave the field's address, and is suspended.
        unsafe {
            capture.value(
                if is_boxed { &Shape::Reference } else { &field.shape },
                address,
                question.value_depth,
            )
        };
        Ok(capture.bytes)
    };
    let outcome = agent.info.while_suspended(|| agent.threads.with(question.os_thread, read));
    outcome.unwrap_or_else(|| {
        Err("the runtime cannot be paused to read the field; that needs .NET 5 or later".into())
    })
}

fn find(agent: &Agent, name: &str) -> Result<Field, String> {
    let (type_name, field_name) =
        name.rsplit_once('.').ok_or_else(|| format!("{name} names no field; write it as Type.field"))?;
    let mut types = lock(&agent.types);
    let classes = types.loaded.by_origin.values().flatten();
    let named = classes.filter_map(|&class| Some((class_name(agent.modules, class)?, class)));
    let class = only_match(named.filter(|(_, class)| !types.is_shared_form(*class)).collect(), type_name)?;

    let unreadable = || format!("the runtime does not describe {name}");
    let info = agent.info.class(class).ok_or_else(unreadable)?;
    let scope = types.scope((info.module, info.token), info.arguments).ok_or_else(unreadable)?;
    let members = scope.metadata.fields(info.token).into_iter();
    let (token, member) = members
        .filter_map(|token| Some((token, scope.metadata.field(token)?)))
        .filter(|(_, member)| property_name(&member.name).to_lowercase() == field_name.to_lowercase())
        .min_by_key(|(_, member)| property_name(&member.name) != field_name)
        .ok_or_else(|| format!("{type_name} has no field {field_name}"))?;
    const LITERAL: u32 = 0x40;
    if !member.is_static() {
        return Err(format!("{name} is not static"));
    } else if member.attributes & LITERAL != 0 {
        return Err(format!("{name} is a constant, which has no storage to read"));
    }
    let [domain] = agent.info.domains(info.module).ok_or_else(unreadable)?[..] else {
        return Err(format!("several AppDomains each have their own {name}"));
    };
    let shape = types.shape(&Spelled::of_field(&member.signature).ok_or_else(unreadable)?, &scope);
    Ok(Field {
        id: (class, token),
        kind: agent.info.static_kind(class, token).ok_or_else(unreadable)?,
        shape,
        domain,
    })
}

/// The one class with this full name or, failing that, with this end of a name.
fn only_match(mut classes: Vec<(String, ClassId)>, wanted: &str) -> Result<ClassId, String> {
    let normal = |name: &str| format!(".{}", name.to_lowercase().replace('+', ".").replace(' ', ""));
    let ending = normal(wanted);
    let spellings = |name: &str| [normal(name), normal(name.split('<').next().unwrap_or(name))];
    classes.retain(|(name, _)| spellings(name).iter().any(|name| name.ends_with(&ending)));
    if classes.iter().any(|(name, _)| normal(name) == ending) {
        classes.retain(|(name, _)| normal(name) == ending);
    }
    classes.sort();
    match &classes[..] {
        [] => Err(format!("the process has loaded no type {wanted}")),
        [(_, class)] => Ok(*class),
        _ => {
            let names: Vec<&str> = classes.iter().map(|(name, _)| name.as_str()).collect();
            Err(format!("{wanted} is ambiguous; name one of {}", names.join(", ")))
        }
    }
}
