//! Events with their fields. They wait as raw records, because a manifest can come after its events.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tracesift_plan::known;
use tracesift_trace::{Builder, Event, EventPatterns};

use super::walks::Halves;
use super::{Context, Moment, Task, take_due};
use crate::decode::{Decoded, MANIFEST_EVENT, Owner, Phase};
use crate::record::{Record, Records};
use crate::schema::{Schema, SchemaKey, Schemas};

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

/// The queue gives its memory back in steps of this size, while the trace's events take theirs.
const BLOCK_BYTES: usize = 32 << 20;

#[derive(Debug, Default)]
struct Block {
    /// The number of its first event, counted from the start of the trace.
    first: usize,
    records: Records,
    /// For each record, its moment and the stack that came with it.
    rows: Vec<(Moment, Option<Halves>)>,
}

#[derive(Debug, Default)]
pub(super) struct EventQueue {
    pub schemas: Schemas,
    pub patterns: EventPatterns,
    /// Whether the patterns allow a hook and version. No later record changes what the kernel's are called.
    allowed: FxHashMap<(u16, u8), bool>,
    blocks: VecDeque<Block>,
    pushed: usize,
    /// The number of each thread's last event of the .NET runtime.
    last_clr_event: FxHashMap<Task, usize>,
}

impl EventQueue {
    pub fn push(&mut self, at: Moment, record: &Record<'_>, stack: Option<Halves>) {
        if let Some(hook) = record.hook() {
            let is_allowed = || self.schemas.describe(record).is_among(&self.patterns);
            if !*self.allowed.entry((hook, record.kernel_version())).or_insert_with(is_allowed) {
                return;
            }
        } else if record.descriptor().provider == known::DOTNET_RUNTIME {
            self.last_clr_event.insert(at.task, self.pushed);
        }
        if self.blocks.back().is_none_or(|block| block.records.byte_len() >= BLOCK_BYTES) {
            self.blocks.push_back(Block { first: self.pushed, ..Block::default() });
        }
        let block = self.blocks.back_mut().expect("a block with room");
        block.records.push(record);
        block.rows.push((at, stack));
        self.pushed += 1;
    }

    pub fn attach_clr_stack(&mut self, task: Task, stack: Option<Halves>) {
        if let Some(&number) = self.last_clr_event.get(&task)
            && let Some(block) = self.blocks.iter_mut().rfind(|block| block.first <= number)
        {
            let own = &mut block.rows[number - block.first].1;
            *own = own.or(stack);
        }
    }

    pub fn resolve(&mut self, context: &mut Context, builder: &mut Builder) {
        let describe = |record: &Record<'_>| {
            Some(self.schemas.describe(record)).filter(|schema| schema.is_among(&self.patterns))
        };
        while let Some(block) = self.blocks.front_mut() {
            let count = block.resolve(describe, context, builder);
            if !block.rows.is_empty() {
                block.records.remove_first(count);
                block.first += count;
                return;
            }
            self.blocks.pop_front();
        }
    }
}

impl Block {
    /// Takes the rows that are due, and returns their number.
    fn resolve(
        &mut self,
        describe: impl Fn(&Record<'_>) -> Option<Schema>,
        context: &mut Context,
        builder: &mut Builder,
    ) -> usize {
        let due = take_due(&mut self.rows, context.due_ns, |(at, _)| at.time_ns);
        let count = due.len();
        let mut schemas = FxHashMap::default();
        for ((at, own_stack), record) in due.zip(self.records.iter()) {
            let Some(schema) = schemas.entry(SchemaKey::of(&record)).or_insert_with(|| describe(&record))
            else {
                continue;
            };
            let halves = own_stack.unwrap_or_else(|| context.walks.of(at));
            let stack = context.stack_of(halves, at, None, builder).0;
            let thread = context.tasks.row(at.task, builder).0;
            schema.add_event(record.payload(), &mut builder.trace, |kind| {
                Event::new(at.time_ns, thread, at.cpu, kind, stack)
            });
        }
        count
    }
}
