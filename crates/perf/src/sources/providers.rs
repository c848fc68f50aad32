//! The sources for `--enable` and for profiles, and the lists of what can be enabled.

use std::path::Path;

use perf_event_open_sys::bindings as sys;
use tracesift_plan::{Plan, Provider, Source as Named};
use tracesift_trace::{EventType, EventTypeId, Trace};

use super::counters::software_event;
use super::file_calls::{CALLS, FileCall};
use super::tracefs::Tracefs;
use super::{Role, Source, Sources, refuse_or_skip, tracepoint, uprobes, usdt};
use crate::Error;
use crate::records::Format;

/// Something that can be enabled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// As `--enable` takes it.
    pub name: String,
    /// The name and the type of each field.
    pub fields: Vec<(String, String)>,
}

/// The tracepoints that match two patterns. Reading their fields takes a file for each.
pub fn providers(system: &str, name: &str, with_fields: bool) -> Result<Vec<Listed>, Error> {
    let tracefs = Tracefs::open()?;
    let listed = |(system, name): (String, String)| {
        let format = with_fields.then(|| tracefs.format(&system, &name)).flatten();
        let fields =
            format.into_iter().flat_map(|format| format.fields).map(|field| (field.name, field.declared));
        Listed { name: format!("{system}/{name}"), fields: fields.collect() }
    };
    Ok(tracefs.matching(system, name).into_iter().map(listed).collect())
}

/// The USDT probes of a binary, each once.
pub fn usdt_probes(binary: &Path) -> Result<Vec<Listed>, Error> {
    let listed = |probe: usdt::Probe| Listed {
        name: format!("usdt/{}/{}/{}", binary.display(), probe.provider, probe.name),
        fields: probe.arguments().map(|argument| (argument.name, argument.kind)).collect(),
    };
    let mut probes: Vec<_> = usdt::probes(&uprobes::open(binary)?.1).into_iter().map(listed).collect();
    probes.sort_by(|first, second| first.name.cmp(&second.name));
    probes.dedup_by(|first, second| first.name == second.name);
    Ok(probes)
}

fn event_type(trace: &mut Trace, provider: &str, name: &str, fields: Vec<String>) -> EventTypeId {
    trace.event_types.intern(EventType {
        provider: provider.into(),
        name: name.into(),
        fields,
        ..EventType::default()
    })
}

impl Sources {
    /// Adds the kernel's part of the plan. ETW providers are for a runtime to serve.
    pub(super) fn add_providers(&mut self, plan: &Plan, trace: &mut Trace) -> Result<(), Error> {
        let events = plan.on_linux();
        if !events.skipped.is_empty() {
            trace
                .info
                .notice(format!("Skipped, as Linux has no counterpart: {}.", events.skipped.join(", ")), "");
        }
        let mut providers = events.kernel;
        // An event that two entries match is opened once, so those that want stacks come first.
        providers.sort_by_key(|provider| !provider.stack);
        for provider in &providers {
            self.add_provider(provider, trace)
                .or_else(|error| refuse_or_skip(error, provider.strict, trace))?;
        }
        self.follow_files();
        Ok(())
    }

    fn add_provider(&mut self, provider: &Provider, trace: &mut Trace) -> Result<(), Error> {
        let missing = |cause: &str| Error::unavailable(&provider.source, cause);
        // Each with its provider's name, its own and its layout.
        let found: Vec<(String, String, Format)> = match &provider.source {
            Named::Software(name) => return self.add_software_event(name, provider.stack, trace),
            Named::Tracepoint { system, name } => {
                let tracefs = self.tracefs()?;
                let matching = tracefs.matching(system, name).into_iter();
                matching
                    .filter_map(|(system, name)| {
                        tracefs.format(&system, &name).map(|format| (system, name, format))
                    })
                    .collect()
            }
            Named::Uprobe { binary, symbol } => {
                let (path, file) = uprobes::open(Path::new(binary))?;
                let places = uprobes::function_places(&path, symbol);
                let places = places.map_err(Error::system(format!("reading the symbols of {binary}")))?;
                let probes =
                    places.into_iter().map(|place| (uprobes::short_name(&path), symbol.clone(), place));
                self.add_probes(&provider.source, &file, probes)?
            }
            Named::Usdt { binary, provider: system, name } => {
                let (_, file) = uprobes::open(Path::new(binary))?;
                let probes = usdt::probes(&file).into_iter().filter(|probe| probe.matches(system, name));
                let probes = probes.map(|probe| (probe.provider.clone(), probe.name.clone(), probe.place()));
                self.add_probes(&provider.source, &file, probes)?
            }
            Named::Guid(_) | Named::Hashed(_) | Named::Registered(_) => return Ok(()),
        };
        if found.is_empty() {
            return Err(missing(match &provider.source {
                Named::Uprobe { .. } => {
                    "the binary has no such function; check the name, and that it is not stripped or inlined"
                }
                Named::Usdt { .. } => "the binary has no such probe; `tracesift providers BINARY` lists them",
                _ => "this kernel has no such tracepoint; `tracesift providers` lists them",
            }));
        }
        for (system, name, format) in found {
            if self.position_of(format.id).is_none() {
                let fields = format.fields.iter().map(|field| field.name.clone()).collect();
                let (id, kind) = (format.id, Some(event_type(trace, &system, &name, fields)));
                let role = Role::Tracepoint { kind, format, file_call: None };
                self.add_enabled(
                    tracepoint(format!("{system}/{name}"), role, id, self.abilities),
                    provider.stack,
                )?;
            }
        }
        Ok(())
    }

    fn add_probes(
        &mut self,
        source: &Named,
        binary: &std::fs::File,
        probes: impl Iterator<Item = (String, String, String)>,
    ) -> Result<Vec<(String, String, Format)>, Error> {
        let refused = |cause: std::io::Error| match cause.kind() {
            std::io::ErrorKind::PermissionDenied => Error::NeedsRights(source.to_string()),
            _ => Error::system(format!("adding the probe {source}"))(cause),
        };
        probes
            .map(|(system, name, place)| {
                Ok((system, name, self.tracefs()?.add_probe(binary, &place).map_err(refused)?))
            })
            .collect()
    }

    fn add_software_event(&mut self, name: &str, stack: bool, trace: &mut Trace) -> Result<(), Error> {
        let has_address = name.ends_with("-faults");
        let kind = event_type(trace, "software", name, Vec::from_iter(has_address.then(|| "address".into())));
        let mut source = software_event(name, Role::SoftwareEvent(kind), self.abilities)?;
        source.attributes.sample_period = 1;
        if has_address {
            source.attributes.sample_type |= u64::from(sys::PERF_SAMPLE_ADDR);
        }
        self.add_enabled(source, stack)
    }

    fn add_enabled(&mut self, source: Source, stack: bool) -> Result<(), Error> {
        let name = source.name.clone();
        self.add_tried(if stack { source.with_stacks(self.abilities) } else { source }).map_err(|cause| {
            match cause.kind() {
                std::io::ErrorKind::PermissionDenied => Error::NeedsRights(name),
                _ => Error::system(format!("opening the event for {name}"))(cause),
            }
        })
    }

    fn position_of(&self, id: u64) -> Option<usize> {
        self.all
            .iter()
            .position(|source| matches!(&source.role, Role::Tracepoint { format, .. } if format.id == id))
    }

    /// Where both ends of a file call are recorded, it also counts as file I/O. The calls that tell
    /// which file a descriptor is are then added, without being stored as events.
    fn follow_files(&mut self) {
        let ends = |call: &str| ["enter", "exit"].map(|end| format!("sys_{end}_{call}"));
        let position = |all: &[Source], name: &str| {
            all.iter().position(|source| source.name.strip_prefix("syscalls/") == Some(name))
        };
        let is_wanted = |call: &str| ends(call).iter().all(|name| position(&self.all, name).is_some());
        let calls =
            CALLS.iter().map(|&(name, call, operation)| (name, call, operation.filter(|_| is_wanted(name))));
        let calls: Vec<_> =
            calls.filter(|(_, call, operation)| operation.is_some() || call.changes_descriptors()).collect();
        if calls.iter().all(|(.., operation)| operation.is_none()) {
            return;
        }
        for (name, call, operation) in calls {
            for (name, meaning) in
                ends(name).into_iter().zip([FileCall::Entry(call, operation), FileCall::Exit])
            {
                // Each architecture has only some of the calls.
                let Some(at) = position(&self.all, &name).or_else(|| self.add_hidden_call(&name)) else {
                    continue;
                };
                if let Role::Tracepoint { file_call, .. } = &mut self.all[at].role {
                    *file_call = Some(meaning);
                }
            }
        }
    }

    fn add_hidden_call(&mut self, name: &str) -> Option<usize> {
        let format = self.tracefs().ok()?.format("syscalls", name)?;
        let (id, role) = (format.id, Role::Tracepoint { kind: None, format, file_call: None });
        self.add_tried(tracepoint(format!("syscalls/{name}"), role, id, self.abilities)).ok()?;
        Some(self.all.len() - 1)
    }
}
