//! The names and fields of events, from whichever description the trace carries.

mod builtin;
mod layout;
mod manifest;
mod tdh;
mod tracelogging;

use rustc_hash::FxHashMap;
use tracesift_plan::{Guid, known, system};
use tracesift_trace::{Event, EventPatterns, EventType, EventTypeId, Trace, Value};

pub use builtin::clr_event;
pub use layout::{Extent, Field, Layout, Type};

use crate::bytes::Fields;
use crate::decode::{IMAGE_ID, LOST_EVENT, MANIFEST_EVENT, SCHEMAS, SYSTEM_INFO};
use crate::record::{Descriptor, Kind, Record, item};

/// What the events of one kind are called, and how to read them.
#[derive(Clone, Debug)]
pub struct Schema {
    pub provider: String,
    pub provider_guid: Guid,
    pub layout: Layout,
    is_plain: bool,
    /// The trace's event type for each number of fields read, with and without bytes left over.
    kinds: Vec<((usize, bool), EventTypeId)>,
}

/// The field that holds the bytes which no description covers.
const RAW_FIELD: &str = "data";

impl Schema {
    pub fn new(provider: String, provider_guid: Guid, layout: Layout) -> Self {
        Self { provider, provider_guid, is_plain: layout.is_plain(), layout, kinds: Vec::new() }
    }

    pub(crate) fn is_among(&self, patterns: &EventPatterns) -> bool {
        patterns.allow(&self.provider, &guid_text(self.provider_guid), &self.layout.name)
    }

    /// Decodes a payload, and adds its event to the one trace that this schema serves.
    pub fn add_event(
        &mut self,
        payload: Fields<'_>,
        trace: &mut Trace,
        event: impl FnOnce(EventTypeId) -> Event,
    ) {
        let mut values = Vec::with_capacity(self.layout.fields.len() + 1);
        let rest = self.layout.read(self.is_plain, payload, &mut values);
        let shape = (values.len(), !rest.is_empty());
        let kind =
            self.kinds.iter().find(|known| known.0 == shape).map(|known| known.1).unwrap_or_else(|| {
                let names = self.layout.field_names().take(shape.0).chain(shape.1.then_some(RAW_FIELD));
                let kind = trace.event_types.intern(EventType {
                    provider: self.provider.clone(),
                    provider_guid: guid_text(self.provider_guid),
                    name: self.layout.name.clone(),
                    fields: names.map(str::to_owned).collect(),
                });
                self.kinds.push((shape, kind));
                kind
            });
        values.extend(shape.1.then(|| Value::Bytes(rest.into())));
        trace.events.push(event(kind), values);
    }
}

/// Empty for a provider without a GUID.
fn guid_text(guid: Guid) -> String {
    if guid == Guid::default() { String::new() } else { guid.to_string() }
}

/// Tells records apart that may have different schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SchemaKey<'a> {
    provider: Guid,
    id: u16,
    version: u8,
    string_only: bool,
    own_schema: Option<&'a [u8]>,
}

impl<'a> SchemaKey<'a> {
    pub fn of(record: &Record<'a>) -> Self {
        let Descriptor { provider, id, version, .. } = record.descriptor();
        let (id, version) = record.hook().map_or((id, version), |hook| (hook, record.kernel_version()));
        Self {
            provider,
            id,
            version,
            string_only: record.is_string_only(),
            own_schema: record.item(item::SCHEMA),
        }
    }
}

/// Collects the descriptions in a trace.
#[derive(Debug, Default)]
pub struct Schemas {
    names: FxHashMap<Guid, String>,
    layouts: FxHashMap<(Guid, u16, u8), Layout>,
    /// Manifests that have not come whole yet, by process and provider, with their next chunk's number.
    unfinished: FxHashMap<(u32, Guid), (u16, Vec<u8>)>,
}

impl Schemas {
    pub fn observe(&mut self, record: &Record<'_>) {
        let descriptor = record.descriptor();
        match (record.kind, descriptor.provider, descriptor.id) {
            (Kind::Classic, SCHEMAS, 32) => self.add(tdh::parse(record.payload().rest)),
            (Kind::Event, provider, MANIFEST_EVENT) => {
                let xml = self.assemble((record.context().0, provider), record.payload());
                xml.iter()
                    .flat_map(|xml| manifest::parse(xml))
                    .for_each(|described| self.add(Some(described)));
            }
            (Kind::Event, provider, _) if !self.names.contains_key(&provider) => {
                self.names.extend(
                    record
                        .item(item::TRAITS)
                        .and_then(tracelogging::provider_name)
                        .map(|name| (provider, name)),
                );
            }
            _ => {}
        }
    }

    fn add(&mut self, described: Option<Described>) {
        let Some(Described { guid, name, events }) = described else { return };
        if !name.is_empty() {
            self.names.insert(guid, name);
        }
        self.layouts.extend(events.into_iter().map(|(id, version, layout)| ((guid, id, version), layout)));
    }

    /// Gives the whole manifest with its last chunk.
    fn assemble(&mut self, key: (u32, Guid), mut chunk: Fields<'_>) -> Option<Vec<u8>> {
        let (count, number) = (chunk.skip(4)?.u16()?, chunk.u16()?);
        let (expected, mut xml) = self.unfinished.remove(&key).filter(|_| number > 0).unwrap_or_default();
        if number != expected {
            return None;
        }
        xml.extend_from_slice(chunk.rest);
        if number < count.saturating_sub(1) {
            self.unfinished.insert(key, (number + 1, xml));
            return None;
        }
        Some(xml)
    }

    /// The provider that the trace gives this name, in any letter case.
    pub fn provider_named(&self, name: &str) -> Option<Guid> {
        self.names.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(guid, _)| *guid)
    }

    /// For an event that nothing describes, the name is its id and the layout has no fields.
    pub fn describe(&self, record: &Record<'_>) -> Schema {
        let SchemaKey { provider, id, version, string_only, own_schema } = SchemaKey::of(record);
        if let Some(hook) = record.hook() {
            let provider_guid = system::group_guid((hook >> 8) as u8).unwrap_or_default();
            return Schema::new("Windows Kernel".to_owned(), provider_guid, builtin::kernel(hook, version));
        }
        let built_in = builtin::provider_event(provider, id, version);
        let described = self.layouts.get(&(provider, id, version)).cloned().map(|layout| Layout {
            // One event has one name, whether or not a trace describes it.
            name: built_in.as_ref().map_or(layout.name, |known| known.name.clone()),
            ..layout
        });
        let text = || {
            string_only
                .then(|| Layout { name: id.to_string(), fields: vec![Field::new("Message", Type::Wide)] })
        };
        let layout = own_schema.and_then(tracelogging::parse).or_else(text).or(described).or(built_in);
        let name =
            self.names.get(&provider).map(String::as_str).or(known::name_of(provider)).or(match provider {
                IMAGE_ID | SYSTEM_INFO | SCHEMAS => Some("KernelTraceControl"),
                LOST_EVENT => Some("LostEvent"),
                _ => None,
            });
        let layout = layout.unwrap_or_else(|| Layout { name: id.to_string(), fields: Vec::new() });
        Schema::new(name.map_or_else(|| provider.to_string(), str::to_owned), provider, layout)
    }
}

/// A provider, with the id, version and layout of some of its events.
struct Described {
    guid: Guid,
    name: String,
    events: Vec<(u16, u8, Layout)>,
}

/// `Task/Opcode`, as PerfView names events.
fn event_name(id: u16, task: &str, opcode: &str) -> String {
    let opcode = opcode.trim().trim_start_matches("win:");
    match (task.trim(), opcode) {
        ("", "" | "Info") => id.to_string(),
        (task, "" | "Info") => task.to_owned(),
        ("", opcode) => format!("{id}/{opcode}"),
        (task, opcode) => format!("{task}/{opcode}"),
    }
}
