//! What a trace holds. Times are nanoseconds from its start.

mod events;
mod info;
mod modules;
mod records;
mod replacements;
mod stacks;
mod symbols;
mod table;
mod tasks;

pub use events::{Event, EventType, EventTypeId, Events, Value};
pub use info::{Info, Notice};
pub use modules::{Module, ModuleId, ModuleIdentity, ModuleKind, SymbolStatus};
pub use records::{FileIo, FileOperation, Loss, Metric, MetricId, MetricKind, Sample, Wait, Waker};
pub use replacements::Replacement;
pub use stacks::{Frame, FrameId, StackId, StackNode, Stacks};
pub use symbols::{Function, FunctionId, Location, SourceFile, StringId, Symbols};
pub use table::{Editable, Id, Interned};
pub use tasks::{Process, ProcessId, Thread, ThreadId};

use crate::sift::Chunk;

/// One recording. *Definitions* only grow, and rows name them by id. *Records* can be many, so a
/// recorder drops them once they are in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub info: Info,
    /// False for a file that was cut or damaged, or whose recorder never finished it.
    pub complete: bool,

    // Definitions.
    pub processes: Editable<ProcessId, Process>,
    pub threads: Editable<ThreadId, Thread>,
    pub modules: Editable<ModuleId, Module>,
    pub metrics: Interned<MetricId, Metric>,
    pub event_types: Interned<EventTypeId, EventType>,
    pub strings: Interned<StringId, String>,
    pub frames: Interned<FrameId, Frame>,
    pub stacks: Stacks,
    pub replacements: Vec<Replacement>,
    pub symbols: Symbols,
    /// Source text that travels with the trace.
    pub sources: Vec<SourceFile>,

    // Records, in time order once [`Trace::settle`] has run.
    pub samples: Vec<Sample>,
    pub waits: Vec<Wait>,
    pub events: Events,
    pub file_io: Vec<FileIo>,
    pub losses: Vec<Loss>,
    /// Chunks of kinds that other crates define, such as .NET calls, in file order.
    pub attachments: Vec<Chunk>,
}

impl Default for Trace {
    /// A trace with only the rows that the ids' constants name.
    fn default() -> Self {
        let marker = |name: &str| Module::new(ModuleKind::Unknown, name.as_bytes());
        Self {
            info: Info::default(),
            complete: true,
            processes: Editable::default(),
            threads: Editable::default(),
            modules: [marker("[truncated]"), marker("[unknown]")].into_iter().collect(),
            metrics: [Metric::new("samples", MetricKind::Timer)].into_iter().collect(),
            event_types: Interned::default(),
            strings: [String::new()].into_iter().collect(),
            frames: [Frame { module: ModuleId::TRUNCATED, address: 0 }].into_iter().collect(),
            stacks: Stacks::default(),
            replacements: Vec::new(),
            symbols: Symbols::default(),
            sources: Vec::new(),
            samples: Vec::new(),
            waits: Vec::new(),
            events: Events::default(),
            file_io: Vec::new(),
            losses: Vec::new(),
            attachments: Vec::new(),
        }
    }
}

impl Trace {
    /// The id of a text, which is added if it is new.
    pub fn string(&mut self, text: &str) -> StringId {
        self.strings.intern_borrowed(text)
    }

    /// The id of a function, which is added if it is new.
    pub fn function(&mut self, module: ModuleId, name: &str) -> FunctionId {
        let name = self.string(name);
        self.symbols.functions.intern(Function { module, name })
    }

    /// Stores a sample of any weight, as several if it does not fit in one.
    pub fn add_weighted(&mut self, sample: Sample, mut weight: u64) {
        while weight > 0 {
            let part = u32::try_from(weight).unwrap_or(u32::MAX);
            self.samples.push(Sample { weight: part, ..sample });
            weight -= u64::from(part);
        }
    }

    pub fn lost_events(&self) -> u64 {
        self.losses.iter().fold(0, |sum, loss| sum.saturating_add(loss.count))
    }

    /// Drops the records and keeps the definitions.
    pub fn clear_records(&mut self) {
        self.samples.clear();
        self.waits.clear();
        self.events.clear();
        self.file_io.clear();
        self.losses.clear();
        self.attachments.clear();
    }

    /// Gives each record the stack that stands in `ids` at the place of its own.
    pub fn renumber_stacks(&mut self, ids: &[StackId]) {
        let samples = self.samples.iter_mut().map(|sample| &mut sample.stack);
        let waits = self.waits.iter_mut().map(|wait| &mut wait.stack);
        let events = self.events.rows.iter_mut().map(|event| &mut event.stack);
        samples.chain(waits).chain(events).for_each(|stack| *stack = ids[stack.index()]);
    }

    /// Makes the trace ready to query: reserved stacks give way to their completions and replaced
    /// frames to their successors, records are in time order, and the duration covers them all.
    pub fn settle(&mut self) {
        if let Some(completed) = self.stacks.completed_ids() {
            self.renumber_stacks(&completed);
        }
        let last_ns = [
            sort_by_time(&mut self.samples, |sample| sample.time_ns),
            sort_by_time(&mut self.waits, |wait| wait.start_ns),
            sort_by_time(&mut self.events.rows, |event| event.time_ns),
            sort_by_time(&mut self.file_io, |io| io.time_ns),
            sort_by_time(&mut self.losses, |loss| loss.start_ns),
        ];
        if let Some(mut replacer) = replacements::Replacer::of(&self.replacements, &self.stacks) {
            let samples = self.samples.iter_mut().map(|sample| (sample.time_ns, &mut sample.stack));
            let waits = self.waits.iter_mut().map(|wait| (wait.start_ns, &mut wait.stack));
            let events = self.events.rows.iter_mut().map(|event| (event.time_ns, &mut event.stack));
            for (time_ns, stack) in samples.chain(waits).chain(events) {
                *stack = replacer.at(time_ns, *stack, &mut self.stacks);
            }
        }
        let ends_ns = self.waits.iter().map(Wait::end_ns);
        self.info.duration_ns = last_ns.into_iter().chain(ends_ns).fold(self.info.duration_ns, u64::max);
    }
}

/// Returns the last time.
fn sort_by_time<T>(rows: &mut [T], time_ns: impl Fn(&T) -> u64) -> u64 {
    // A stable sort takes its scratch memory even when there is nothing to do.
    if !rows.is_sorted_by_key(&time_ns) {
        rows.sort_by_key(&time_ns);
    }
    rows.last().map_or(0, time_ns)
}
