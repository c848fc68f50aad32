//! A trace cut down to a selection. It keeps no name, path or stack that only the rest had.

use rustc_hash::FxHashMap;
use tracesift_query::{Engine, Selection};
use tracesift_trace::{
    Event, FileIo, Frame, FrameId, Id, Location, ModuleId, Process, ProcessId, Sample, StackId, Thread,
    ThreadId, Trace, Wait, Waker,
};

struct Copier<'a> {
    old: &'a Trace,
    new: Trace,
    modules: FxHashMap<ModuleId, ModuleId>,
    frames: FxHashMap<FrameId, FrameId>,
    stacks: Vec<Option<StackId>>,
}

pub fn subset(engine: &Engine, selection: &Selection) -> Trace {
    let (old, range) = (engine.trace(), &selection.time_ns);
    let mut copier = Copier::new(old);
    let threads = copier.tasks(selection.threads.is_none(), &engine.thread_mask(selection));
    let kept = |thread: ThreadId, time_ns: u64| threads[thread.index()].filter(|_| range.contains(&time_ns));
    for sample in &old.samples {
        let copy = kept(sample.thread, sample.time_ns).map(|thread| Sample {
            thread,
            stack: copier.stack(sample.stack),
            ..*sample
        });
        copier.new.samples.extend(copy);
    }
    for wait in &old.waits {
        let [start_ns, woken_ns, end_ns] =
            [wait.start_ns, wait.start_ns.saturating_add(wait.blocked_ns), wait.end_ns()]
                .map(|time_ns| time_ns.clamp(range.start, range.end));
        let Some(thread) = threads[wait.thread.index()].filter(|_| start_ns < end_ns) else { continue };
        let waker = match wait.waker {
            _ if woken_ns == range.end => Waker::Unknown,
            Waker::Thread(waker) => {
                threads[waker.index()].map_or(Waker::Foreign { tid: old.threads[waker].tid }, Waker::Thread)
            }
            other => other,
        };
        let (blocked_ns, runnable_ns, stack) =
            (woken_ns - start_ns, end_ns - woken_ns, copier.stack(wait.stack));
        copier.new.waits.push(Wait { start_ns, blocked_ns, runnable_ns, thread, stack, waker });
    }
    let mut kinds = FxHashMap::default();
    for event in &old.events.rows {
        let Some(thread) = kept(event.thread, event.time_ns) else { continue };
        let kind = *kinds
            .entry(event.kind)
            .or_insert_with(|| copier.new.event_types.intern(old.event_types[event.kind].clone()));
        let copy = Event::new(event.time_ns, thread, event.cpu, kind, copier.stack(event.stack));
        copier.new.events.push(copy, old.events.values(event));
    }
    for io in &old.file_io {
        let copy = kept(io.thread, io.time_ns).map(|thread| FileIo {
            thread,
            path: copier.new.string(&old.strings[io.path]),
            ..*io
        });
        copier.new.file_io.extend(copy);
    }

    let mut new = copier.new;
    new.losses = old
        .losses
        .iter()
        .filter(|loss| loss.end_ns >= range.start && loss.start_ns < range.end)
        .copied()
        .collect();
    new.sources =
        old.sources.iter().filter(|source| new.strings.rows().contains(&source.path)).cloned().collect();
    new.info.duration_ns = old.info.duration_ns.min(range.end);
    new.info.kept_from_ns = old.info.kept_from_ns.max(range.start).min(new.info.duration_ns);
    new.info.source_records = None;
    if selection.threads.is_some() {
        new.info.command.clear();
    }
    if !old.attachments.is_empty() {
        new.info.notice(
            "This is a filtered copy, with the sums of traced calls but not the calls.",
            "Use the original for single calls.",
        );
    }
    new.settle();
    new
}

impl<'a> Copier<'a> {
    fn new(old: &'a Trace) -> Self {
        let mut stacks = vec![None; old.stacks.nodes().len()];
        stacks[StackId::EMPTY.index()] = Some(StackId::EMPTY);
        Self {
            old,
            new: Trace {
                info: old.info.clone(),
                complete: old.complete,
                metrics: old.metrics.clone(),
                ..Trace::default()
            },
            modules: [ModuleId::TRUNCATED, ModuleId::UNKNOWN].map(|id| (id, id)).into_iter().collect(),
            frames: [(FrameId::TRUNCATED, FrameId::TRUNCATED)].into_iter().collect(),
            stacks,
        }
    }

    /// Copies the chosen threads and their processes, and returns each thread's new id.
    fn tasks(&mut self, every_process: bool, chosen: &[bool]) -> Vec<Option<ThreadId>> {
        let mut is_kept = vec![every_process; self.old.processes.len()];
        for (thread, &is_chosen) in self.old.threads.rows().iter().zip(chosen) {
            is_kept[thread.process.index()] |= is_chosen;
        }
        let mut processes: Vec<Option<ProcessId>> = Vec::new();
        for (process, is_kept) in self.old.processes.rows().iter().zip(is_kept) {
            let parent = process.parent.and_then(|parent| *processes.get(parent.index())?);
            processes.push(is_kept.then(|| self.new.processes.push(Process { parent, ..process.clone() })));
        }
        let copy = |(thread, &is_chosen): (&Thread, &bool)| {
            let process = processes[thread.process.index()].filter(|_| is_chosen)?;
            Some(self.new.threads.push(Thread { process, ..thread.clone() }))
        };
        self.old.threads.rows().iter().zip(chosen).map(copy).collect()
    }

    fn stack(&mut self, mut stack: StackId) -> StackId {
        let mut missing = Vec::new();
        let known = loop {
            match self.stacks[stack.index()] {
                Some(known) => break known,
                None => missing.push(stack),
            }
            stack = self.old.stacks[stack].parent;
        };
        missing.into_iter().rfold(known, |parent, stack| {
            let frame = self.frame(self.old.stacks[stack].frame);
            *self.stacks[stack.index()].insert(self.new.stacks.child(parent, frame))
        })
    }

    fn frame(&mut self, id: FrameId) -> FrameId {
        if let Some(&known) = self.frames.get(&id) {
            return known;
        }
        let old = self.old;
        let frame = Frame { module: self.module(old.frames[id].module), ..old.frames[id] };
        let frame = self.new.frames.intern(frame);
        let location = |location: &Location| {
            let function = old.symbols.functions[location.function];
            let module = self.module(function.module);
            let function = self.new.function(module, &old.strings[function.name]);
            Location { function, file: self.new.string(&old.strings[location.file]), line: location.line }
        };
        let locations: Vec<Location> = old.symbols.of(id).iter().map(location).collect();
        if !locations.is_empty() {
            self.new.symbols.set(frame, locations);
        }
        self.frames.insert(id, frame);
        frame
    }

    fn module(&mut self, id: ModuleId) -> ModuleId {
        *self.modules.entry(id).or_insert_with(|| self.new.modules.push(self.old.modules[id].clone()))
    }
}
