//! Copies records from one trace into another, with only the definitions that they need.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_trace::{
    Event, FileIo, Frame, FrameId, Id, Location, Loss, Module, ModuleId, ModuleIdentity, Process, ProcessId,
    Sample, StackId, Thread, ThreadId, Trace, Wait, Waker,
};

#[derive(Default)]
pub(super) struct Target {
    pub trace: Trace,
    /// The binaries whose build is known. An address in one means the same in every trace.
    builds: FxHashMap<Module, ModuleId>,
}

pub(super) struct Copier<'a> {
    old: &'a Trace,
    new: &'a mut Trace,
    builds: &'a mut FxHashMap<Module, ModuleId>,
    shift_ns: i64,
    threads: Vec<Option<ThreadId>>,
    modules: FxHashMap<ModuleId, ModuleId>,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
}

impl<'a> Copier<'a> {
    /// What happened at `old_ns` happens at `new_ns` in the target.
    pub fn new(old: &'a Trace, target: &'a mut Target, old_ns: u64, new_ns: u64) -> Self {
        let (mut frames, mut stacks) = (vec![None; old.frames.len()], vec![None; old.stacks.nodes().len()]);
        frames[FrameId::TRUNCATED.index()] = Some(FrameId::TRUNCATED);
        stacks[StackId::EMPTY.index()] = Some(StackId::EMPTY);
        Self {
            old,
            new: &mut target.trace,
            builds: &mut target.builds,
            shift_ns: new_ns.wrapping_sub(old_ns).cast_signed(),
            threads: Vec::new(),
            modules: [ModuleId::TRUNCATED, ModuleId::UNKNOWN].map(|id| (id, id)).into_iter().collect(),
            frames,
            stacks,
        }
    }

    /// Copies what the `chosen` threads, or all, did in `range`. The target is left unsettled.
    pub fn copy(mut self, range: &Range<u64>, chosen: Option<&[bool]>) {
        self.copy_tasks(chosen);
        self.copy_samples(range);
        self.copy_waits(range);
        self.copy_events(range);
        self.copy_file_io(range);
        self.copy_losses(range);
        self.copy_sources();
        if !self.old.attachments.is_empty() {
            self.new.info.notice(
                "This profile has the sums of traced calls, but not the calls.",
                "For single calls, open their own file, alone and unfiltered.",
            );
        }
    }

    fn time(&self, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.shift_ns)
    }

    /// The new time and thread of a record, if it is copied.
    fn place(&self, range: &Range<u64>, time_ns: u64, thread: ThreadId) -> Option<(u64, ThreadId)> {
        Some((self.time(time_ns), self.threads[thread.index()].filter(|_| range.contains(&time_ns))?))
    }

    fn copy_tasks(&mut self, chosen: Option<&[bool]>) {
        let is_chosen = |thread: ThreadId| chosen.is_none_or(|chosen| chosen[thread.index()]);
        let mut is_kept = vec![chosen.is_none(); self.old.processes.len()];
        for (id, thread) in self.old.threads.iter() {
            is_kept[thread.process.index()] |= is_chosen(id);
        }
        let mut processes: Vec<Option<ProcessId>> = Vec::new();
        for (process, is_kept) in self.old.processes.rows().iter().zip(is_kept) {
            let parent = process.parent.and_then(|parent| *processes.get(parent.index())?);
            let (start_ns, end_ns) = self.life(process.start_ns, process.end_ns);
            let copy = || self.new.processes.push(Process { parent, start_ns, end_ns, ..process.clone() });
            processes.push(is_kept.then(copy));
        }
        for (id, thread) in self.old.threads.iter() {
            let (start_ns, end_ns) = self.life(thread.start_ns, thread.end_ns);
            let copy =
                |process| self.new.threads.push(Thread { process, start_ns, end_ns, ..thread.clone() });
            let copy = processes[thread.process.index()].filter(|_| is_chosen(id)).map(copy);
            self.threads.push(copy);
        }
    }

    /// A task that is older than its trace stays so. One that outlives it is not known to run any longer.
    fn life(&self, start_ns: u64, end_ns: Option<u64>) -> (u64, Option<u64>) {
        let trace_end_ns = self.time(self.old.info.duration_ns);
        let ends_early = trace_end_ns < self.new.info.duration_ns;
        (
            if start_ns <= self.old.info.kept_from_ns { 0 } else { self.time(start_ns) },
            end_ns.map(|end_ns| self.time(end_ns)).or(ends_early.then_some(trace_end_ns)),
        )
    }

    fn copy_samples(&mut self, range: &Range<u64>) {
        let metrics = self.old.metrics.rows().iter().map(|metric| self.new.metrics.intern(metric.clone()));
        let metrics: Vec<_> = metrics.collect();
        for sample in &self.old.samples {
            let Some((time_ns, thread)) = self.place(range, sample.time_ns, sample.thread) else { continue };
            let (stack, metric) = (self.stack(sample.stack), metrics[sample.metric.index()]);
            self.new.samples.push(Sample { time_ns, thread, stack, metric, ..*sample });
        }
    }

    fn copy_waits(&mut self, range: &Range<u64>) {
        for wait in &self.old.waits {
            let [start_ns, woken_ns, end_ns] =
                [wait.start_ns, wait.start_ns.saturating_add(wait.blocked_ns), wait.end_ns()]
                    .map(|time_ns| time_ns.clamp(range.start, range.end));
            let Some(thread) = self.threads[wait.thread.index()].filter(|_| start_ns < end_ns) else {
                continue;
            };
            let waker = match wait.waker {
                _ if woken_ns == range.end => Waker::Unknown,
                Waker::Thread(waker) => self.threads[waker.index()]
                    .map_or(Waker::Foreign { tid: self.old.threads[waker].tid }, Waker::Thread),
                other => other,
            };
            let (blocked_ns, runnable_ns) = (woken_ns - start_ns, end_ns - woken_ns);
            let (start_ns, stack) = (self.time(start_ns), self.stack(wait.stack));
            self.new.waits.push(Wait { start_ns, blocked_ns, runnable_ns, thread, stack, waker });
        }
    }

    fn copy_events(&mut self, range: &Range<u64>) {
        let mut kinds = vec![None; self.old.event_types.len()];
        for event in &self.old.events.rows {
            let Some((time_ns, thread)) = self.place(range, event.time_ns, event.thread) else { continue };
            let kind = *kinds[event.kind.index()]
                .get_or_insert_with(|| self.new.event_types.intern(self.old.event_types[event.kind].clone()));
            let copy = Event::new(time_ns, thread, event.cpu, kind, self.stack(event.stack));
            self.new.events.push(copy, self.old.events.values(event));
        }
    }

    fn copy_file_io(&mut self, range: &Range<u64>) {
        for io in &self.old.file_io {
            let Some((time_ns, thread)) = self.place(range, io.time_ns, io.thread) else { continue };
            let path = self.new.string(&self.old.strings[io.path]);
            self.new.file_io.push(FileIo { time_ns, thread, path, ..*io });
        }
    }

    fn copy_losses(&mut self, range: &Range<u64>) {
        for loss in
            self.old.losses.iter().filter(|loss| loss.end_ns >= range.start && loss.start_ns < range.end)
        {
            let [start_ns, end_ns] = [loss.start_ns, loss.end_ns].map(|time_ns| self.time(time_ns));
            self.new.losses.push(Loss { start_ns, end_ns, ..*loss });
        }
    }

    fn copy_sources(&mut self) {
        if !self.old.sources.is_empty() {
            let mut wanted: FxHashSet<&String> = self.new.strings.rows().iter().collect();
            self.new.sources.iter().for_each(|source| _ = wanted.remove(&source.path));
            self.new
                .sources
                .extend(self.old.sources.iter().filter(|source| wanted.contains(&source.path)).cloned());
        }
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
        if let Some(known) = self.frames[id.index()] {
            return known;
        }
        let old = self.old;
        let frame = Frame { module: self.module(old.frames[id].module), ..old.frames[id] };
        let frame = self.new.frames.intern(frame);
        if self.new.symbols.of(frame).is_empty() && !old.symbols.of(id).is_empty() {
            let location = |location: &Location| {
                let function = old.symbols.functions[location.function];
                let module = self.module(function.module);
                let function = self.new.function(module, &old.strings[function.name]);
                Location { function, file: self.new.string(&old.strings[location.file]), line: location.line }
            };
            let locations: Vec<Location> = old.symbols.of(id).iter().map(location).collect();
            self.new.symbols.set(frame, locations);
        }
        *self.frames[id.index()].insert(frame)
    }

    fn module(&mut self, id: ModuleId) -> ModuleId {
        let module = &self.old.modules[id];
        let mut add = || self.new.modules.push(module.clone());
        *self.modules.entry(id).or_insert_with(|| match module.identity {
            ModuleIdentity::None => add(),
            _ => *self.builds.entry(module.clone()).or_insert_with(add),
        })
    }
}
