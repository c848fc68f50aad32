//! Events with their fields. They wait as raw records, because a manifest can come after its events.

use rustc_hash::FxHashMap;
use tracesift_plan::known;
use tracesift_trace::{Builder, Event};

use super::walks::Halves;
use super::{Context, Moment, Task, drain_due};
use crate::decode::{Decoded, MANIFEST_EVENT, Owner, Phase};
use crate::record::{Record, Records};
use crate::schema::{SchemaKey, Schemas};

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
        let mut schemas = FxHashMap::default();
        for ((at, own_stack), record) in due.zip(self.records.iter()) {
            let halves = own_stack.unwrap_or_else(|| context.walks.of(at));
            let stack = context.stack_of(halves, at, None, builder).0;
            let thread = context.tasks.row(at.task, builder).0;
            let schema =
                schemas.entry(SchemaKey::of(&record)).or_insert_with(|| self.schemas.describe(&record));
            schema.add_event(record.payload(), &mut builder.trace, |kind| {
                Event::new(at.time_ns, thread, at.cpu, kind, stack)
            });
        }
        self.records.remove_first(count);
        self.resolved += count;
    }
}
