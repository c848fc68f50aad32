//! Watches the runtimes among a recording's targets.
//!
//! A target is changed in no way before it starts: it gets no variable and no file. A runtime is noticed by
//! what it maps, so a launched program, its children and an attached process are all alike, and a process
//! that makes no code costs nothing.

mod dotnet;
mod process;
mod tail;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tracesift_plan::Provider;
use tracesift_trace::{Builder, FrameId, Id, Module, ModuleId, ModuleKind, ProcessId};

use self::dotnet::{Dotnet, Wanted};
use self::process::Program;
use crate::target::Target;

/// Run-time code can be read only while its process lives, and a perf map has no times but those of our looks.
const PACE: Duration = Duration::from_millis(20);
/// Events come this late at most, unless their runtime is stopped.
const EVENT_DELAY_NS: u64 = 10_000_000_000;
/// How long the end of a recording waits for the runtimes' last words.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where .NET keeps the code that it makes, so that no page is both writable and executable.
const DOTNET_MEMORY: &[u8] = b"memfd:doublemapper";

/// The time of a trace.
#[derive(Clone, Copy)]
struct Clock {
    /// What the monotonic clock read at its start.
    origin_ns: u64,
    origin: Instant,
}

impl Clock {
    fn now_ns(self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }
}

pub struct Runtimes {
    clock: Clock,
    wanted: Arc<Wanted>,
    /// By the module of their run-time code, so a parent comes before its children.
    programs: BTreeMap<ModuleId, Program>,
    running: FxHashMap<ProcessId, ModuleId>,
    /// Each new child with its parent.
    forks: FxHashMap<ModuleId, ModuleId>,
    frames_seen: usize,
    updated_ns: u64,
}

impl Runtimes {
    /// `providers` are those that .NET targets are to record. The trace starts now, when the monotonic clock
    /// reads `origin_ns`.
    pub fn new(providers: &[Provider], origin_ns: u64, builder: &mut Builder) -> Self {
        Self {
            clock: Clock { origin_ns, origin: Instant::now() },
            wanted: Arc::new(Wanted::new(providers, &mut builder.trace.info)),
            programs: BTreeMap::new(),
            running: FxHashMap::default(),
            forks: FxHashMap::default(),
            frames_seen: 0,
            updated_ns: 0,
        }
    }

    /// The module for what a process's program makes at run time. Its frames have absolute addresses.
    pub fn module(&mut self, builder: &mut Builder, process: ProcessId) -> ModuleId {
        *self.running.entry(process).or_insert_with(|| {
            let module = builder.trace.modules.push(Module::new(ModuleKind::Jit, b"[jit]"));
            let pid = builder.trace.processes[process].pid;
            let target = Target::find(pid).unwrap_or_else(|| Target::ended(pid, self.clock.origin.elapsed()));
            self.programs.insert(module, Program::new(process, target));
            module
        })
    }

    fn program(&mut self, builder: &mut Builder, process: ProcessId) -> &mut Program {
        let module = self.module(builder, process);
        self.programs.get_mut(&module).expect("a running program is kept")
    }

    /// The process has mapped this file as code.
    pub fn mapped(&mut self, builder: &mut Builder, process: ProcessId, path: &[u8], range: Range<u64>) {
        let (path, name) = (tracesift_procfs::undeleted(path), tracesift_procfs::file_name(path));
        // A single-file program holds its runtime, and shows only the runtime's memory.
        if matches!(name, b"libcoreclr.so" | DOTNET_MEMORY) {
            let (wanted, clock) = (Arc::clone(&self.wanted), self.clock);
            let dotnet = self.program(builder, process).dotnet(&wanted, clock);
            if name == DOTNET_MEMORY {
                dotnet.add_memory(range);
            }
        } else if name.starts_with(b"jit-") && name.ends_with(b".dump") {
            self.program(builder, process).found_jitdump(Path::new(OsStr::from_bytes(path)));
        }
    }

    /// Parent and child share their run-time code so far, but each goes its own way with it.
    pub fn forked(&mut self, builder: &mut Builder, parent: ProcessId, child: ProcessId) {
        let Some(&shared) = self.running.get(&parent) else { return };
        self.program(builder, parent).has_forked = true;
        let own = self.module(builder, child);
        builder.unshare_module(child, shared, own);
        self.forks.insert(own, shared);
    }

    /// The process has ended, or runs another program.
    pub fn ended(&mut self, process: ProcessId) {
        if let Some(program) = self.running.remove(&process).and_then(|module| self.programs.get_mut(&module))
        {
            program.has_ended = true;
        }
    }

    /// The longest that the recorder should wait between its rounds.
    pub fn pace(&self) -> Duration {
        if self.programs.is_empty() { Duration::MAX } else { PACE }
    }

    /// Takes in what the runtimes have told, after the samples up to `time_ns`. Returns the time from which
    /// mappings must be kept.
    pub fn end_round(&mut self, builder: &mut Builder, time_ns: u64) -> u64 {
        if time_ns >= self.updated_ns + PACE.as_nanos() as u64 / 4 {
            self.update(builder, time_ns);
        }
        time_ns.saturating_sub(if self.wanted.is_empty() { 0 } else { EVENT_DELAY_NS })
    }

    fn update(&mut self, builder: &mut Builder, time_ns: u64) {
        self.updated_ns = time_ns;
        self.sort_new_frames(builder);
        for module in Vec::from_iter(self.programs.keys().copied()) {
            let Some(mut program) = self.programs.remove(&module) else { continue };
            if let Some(parent) = self.forks.remove(&module).and_then(|parent| self.programs.get(&parent)) {
                program.code.inherit(&parent.code);
            }
            program.update(builder, time_ns, self.clock);
            self.programs.insert(module, program);
        }
        // The stacks of events may have added some.
        self.sort_new_frames(builder);
        self.programs
            .retain(|_, program| !program.has_ended || program.is_behind() || !program.new_frames.is_empty());
    }

    fn sort_new_frames(&mut self, builder: &Builder) {
        let frames = &builder.trace.frames;
        let first = std::mem::replace(&mut self.frames_seen, frames.len());
        for id in (if self.programs.is_empty() { 0..0 } else { first..frames.len() }).map(FrameId::new) {
            if let Some(program) = self.programs.get_mut(&frames[id].module) {
                program.new_frames.push(id);
            }
        }
    }

    /// Ends the runtimes' sessions, and takes in the rest.
    pub fn finish(&mut self, builder: &mut Builder, time_ns: u64) {
        let deadline = Instant::now() + PATIENCE;
        for program in self.programs.values_mut() {
            program.dotnet.iter_mut().for_each(Dotnet::stop);
            program.has_ended = true;
        }
        self.update(builder, time_ns);
        while !self.programs.is_empty() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
            self.update(builder, time_ns);
        }
        for mut program in std::mem::take(&mut self.programs).into_values() {
            program.abandon(builder, time_ns, self.clock);
        }
        self.wanted.note_silent(&mut builder.trace);
    }
}
