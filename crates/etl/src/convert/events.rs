//! Events with their fields. They wait as raw records, because a manifest can come after its events.

use rustc_hash::FxHashMap;
use tracesift_plan::{Guid, known};
use tracesift_trace::{Builder, Event, EventType, EventTypeId, Value};

use super::walks::Halves;
use super::{Context, Moment, Task, drain_due};
use crate::decode::{Decoded, MANIFEST_EVENT, Owner, Phase};
use crate::record::{Record, Records};
use crate::schema::{Schema, SchemaKey, Schemas};

/// The field that holds the bytes which no description covers.
const RAW_FIELD: &str = "data";

/// Whether a record tells of something that happened, rather than of what exists.
pub(super) fn is_activity(decoded: &Decoded<'_>) -> bool {
    let happened = |phase| matches!(phase, Phase::Start | Phase::End);
    match *decoded {
        Decoded::Provider(descriptor) => {
            descriptor.provider != known::DOTNET_RUNDOWN && descriptor.id != MANIFEST_EVENT
        }
        Decoded::Image(image) => happened(image.phase),
        Decoded::Io(_) => true,
        Decoded::Other(owner) => owner != Owner::Machine,
        _ => false,
    }
}

#[derive(Debug, Default)]
pub(super) struct EventQueue {
    pub schemas: Schemas,
    records: Records,
    /// For each record, its moment and the stack that came with it.
    rows: Vec<(Moment, Option<Halves>)>,
    resolved: usize,
    /// The number of each thread's last event of the .NET runtime.
    last_clr_event: FxHashMap<Task, usize>,
}

impl EventQueue {
    pub fn push(&mut self, at: Moment, record: &Record<'_>, stack: Option<Halves>) {
        if record.descriptor().provider == known::DOTNET_RUNTIME {
            self.last_clr_event.insert(at.task, self.resolved + self.rows.len());
        }
        self.records.push(record);
        self.rows.push((at, stack));
    }

    pub fn attach_clr_stack(&mut self, task: Task, stack: Option<Halves>) {
        let index = self.last_clr_event.get(&task).and_then(|number| number.checked_sub(self.resolved));
        if let Some((_, own)) = index.map(|index| &mut self.rows[index]) {
            *own = own.or(stack);
        }
    }

    pub fn resolve(&mut self, context: &mut Context, builder: &mut Builder) {
        let due = drain_due(&mut self.rows, context.due_ns, |(at, _)| at.time_ns);
        let count = due.len();
        let (mut numbers, mut schemas) = (FxHashMap::default(), Vec::new());
        let schema_of = |record| {
            *numbers.entry(SchemaKey::of(&record)).or_insert_with(|| {
                schemas.push(self.schemas.describe(&record));
                schemas.len() as u32 - 1
            })
        };
        let numbers: Vec<u32> = self.records.iter().take(count).map(schema_of).collect();
        let mut kinds: FxHashMap<(u32, usize, bool), EventTypeId> = FxHashMap::default();
        let mut values = Vec::new();
        for (((at, own_stack), record), number) in due.zip(self.records.iter()).zip(numbers) {
            let schema = &schemas[number as usize];
            let rest = schema.layout.read(record.payload(), &mut values);
            let kind = *kinds.entry((number, values.len(), rest.is_empty())).or_insert_with(|| {
                builder.trace.event_types.intern(event_type(schema, values.len(), !rest.is_empty()))
            });
            values.extend((!rest.is_empty()).then(|| Value::Bytes(rest.into())));
            let halves = own_stack.unwrap_or_else(|| context.walks.of(at));
            let stack = context.stack_of(halves, at, None, builder);
            let thread = context.tasks.row(at.task, builder).0;
            builder.trace.events.push(Event::new(at.time_ns, thread, at.cpu, kind, stack), values.drain(..));
        }
        drop(values);
        self.records.remove_first(count);
        self.resolved += count;
    }
}

fn event_type(schema: &Schema, field_count: usize, has_rest: bool) -> EventType {
    let names = schema.layout.field_names().take(field_count).chain(has_rest.then_some(RAW_FIELD));
    EventType {
        provider: schema.provider.clone(),
        provider_guid: if schema.provider_guid == Guid::default() {
            String::new()
        } else {
            schema.provider_guid.to_string()
        },
        name: schema.layout.name.clone(),
        fields: names.map(str::to_owned).collect(),
    }
}
