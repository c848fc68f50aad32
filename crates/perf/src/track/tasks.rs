//! Follows the targets' processes, threads and mappings.

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_procfs::NAME_BYTES;
use tracesift_runtimes::Runtimes;
use tracesift_trace::{Builder, Mapping, ProcessId, Space, StackId, Targets, ThreadId};
use tracesift_unwind::{Architecture, Capture, Piece, Registers};

use super::binaries::Binaries;
use super::files::Files;
use super::stacks::Stacks;
use crate::kernel::procfs;
use crate::records::{Exec, Mapped, Origin, Sample, VDSO, user_stack};

/// A process that runs.
#[derive(Default)]
struct Running {
    threads: FxHashSet<ThreadId>,
    exec: Exec,
    /// The next mapping is the program's own file.
    awaits_program: bool,
}

pub struct Tasks {
    pub targets: Targets,
    pub binaries: Binaries,
    pub files: Files,
    /// A launched process that is still a copy of the recorder.
    pub before_exec: Option<u32>,
    pub runtimes: Runtimes,
    stacks: Stacks,
    records_waits: bool,
    running: FxHashMap<ProcessId, Running>,
    tids: FxHashSet<u32>,
    /// A command line can be read only once the exec is over.
    without_command_line: Vec<ProcessId>,
}

impl Tasks {
    pub fn new(
        targets: Targets,
        kernel_text: Option<u64>,
        records_waits: bool,
        follows_files: bool,
        runtimes: Runtimes,
    ) -> Self {
        Self {
            targets,
            binaries: Binaries::default(),
            files: Files::new(follows_files),
            before_exec: None,
            runtimes,
            stacks: Stacks::new(kernel_text),
            records_waits,
            running: FxHashMap::default(),
            tids: FxHashSet::default(),
            without_command_line: Vec::new(),
        }
    }

    /// Whether this is a thread of a target, and has not exited.
    pub fn has_thread(&self, tid: u32) -> bool {
        self.tids.contains(&tid)
    }

    /// The thread that a record came from, if it is a target's. One with an inherited event is a
    /// descendant, even if the record of its start was lost.
    #[inline]
    pub fn target_thread(
        &mut self,
        builder: &mut Builder,
        origin: Origin,
        is_inherited: bool,
    ) -> Option<ThreadId> {
        // A thread that has been reaped, or lives in an outer namespace, has no ids.
        let (pid, tid) =
            if origin.pid == u32::MAX || origin.tid == u32::MAX { (0, 0) } else { (origin.pid, origin.tid) };
        let trace = &builder.trace;
        let known = builder
            .find_thread(tid)
            .filter(|&thread| trace.processes[trace.threads[thread].process].pid == pid);
        if self.targets.contains(pid) && known.is_some() {
            return known;
        }
        let is_orphan = is_inherited && pid != 0 && self.targets.follows_children();
        if !self.targets.contains(pid) && !is_orphan {
            return None;
        }
        if self.running_process(builder, pid).is_none() {
            self.targets.add_pid(pid);
            self.take_in(builder, origin.time_ns, pid);
        }
        Some(self.live_thread(builder, origin.time_ns, pid, tid))
    }

    fn running_process(&self, builder: &Builder, pid: u32) -> Option<ProcessId> {
        builder.find_process(pid).filter(|process| self.running.contains_key(process))
    }

    /// Starts the row of a target that is older than its events.
    pub fn announce(&mut self, builder: &mut Builder, pid: u32, parent_pid: Option<u32>, name: &str) {
        self.targets.process_started(pid, parent_pid, name);
        let process = builder.process_started(0, pid, parent_pid, name);
        self.running.insert(process, Running::default());
        self.files.read_descriptors(&mut builder.trace, process);
    }

    /// Adds a running process as `/proc` shows it.
    pub fn take_in(&mut self, builder: &mut Builder, time_ns: u64, pid: u32) {
        let task = procfs::thread(pid, pid);
        let name = task.as_ref().map_or(if pid == 0 { "[no process]" } else { "" }, |task| &task.name);
        self.announce(builder, pid, task.as_ref().map(|task| task.parent_pid), name);
        let process = builder.process(pid);
        complete_name(builder, process, &procfs::program(pid).unwrap_or_default());
        self.without_command_line.push(process);
        self.read_from_proc(builder, 0, pid);
        self.begin_waits(builder, time_ns, pid);
    }

    /// The row of a thread that runs, which is started if need be.
    pub fn live_thread(&mut self, builder: &mut Builder, time_ns: u64, pid: u32, tid: u32) -> ThreadId {
        let process = builder.process(pid);
        let threads = &mut self.running.entry(process).or_default().threads;
        let known = builder.find_thread(tid).filter(|thread| threads.contains(thread));
        let thread = known.unwrap_or_else(|| builder.thread_started(time_ns, process, tid));
        threads.insert(thread);
        self.tids.insert(tid);
        thread
    }

    /// Brings a process's threads and mappings in line with `/proc`, from this time on.
    pub fn read_from_proc(&mut self, builder: &mut Builder, time_ns: u64, pid: u32) {
        let mut alive = FxHashSet::default();
        for tid in procfs::threads(pid) {
            let Some(task) = procfs::thread(pid, tid).filter(|task| !task.is_exiting) else { continue };
            if alive.is_empty() {
                procfs::mappings(pid, tid, |mapped| self.mapped(builder, time_ns, mapped));
            }
            let thread = self.live_thread(builder, time_ns, pid, tid);
            builder.thread_named(thread, &task.name);
            alive.insert(thread);
        }
        let threads =
            self.running_process(builder, pid).map(|process| &self.running[&process].threads - &alive);
        threads.into_iter().flatten().for_each(|thread| self.end_thread(builder, time_ns, thread));
    }

    /// Opens a wait for each thread that is blocked already, since it may never switch while recorded.
    fn begin_waits(&mut self, builder: &mut Builder, time_ns: u64, pid: u32) {
        let Some(process) = self.running_process(builder, pid).filter(|_| self.records_waits) else { return };
        let mut copy = vec![0; 256 << 10];
        for &thread in &self.running[&process].threads {
            let tid = builder.trace.threads[thread].tid;
            if procfs::thread(pid, tid).is_none_or(|task| task.state == b'R') {
                continue;
            }
            let place = procfs::blocked_at(pid, tid);
            let length = place.map_or(0, |(address, _)| procfs::read_memory(pid, address, &mut copy));
            // The copy is the thread's stack only if the thread has stayed where it was.
            let stack = place.filter(|_| procfs::blocked_at(pid, tid) == place).map(|(address, pc)| {
                let architecture =
                    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };
                let mut registers = Registers::new(architecture, pc);
                registers.set(architecture.stack_pointer(), address);
                let pieces = &[Piece { address, bytes: &copy[..length] }];
                self.stacks.unwinder.unwind(
                    builder,
                    time_ns,
                    thread,
                    &Capture { registers, pieces, frame_pointer_chain: &[] },
                )
            });
            builder.switched_out(time_ns, thread, false, stack.unwrap_or(StackId::EMPTY));
        }
    }

    pub fn forked(
        &mut self,
        builder: &mut Builder,
        Origin { time_ns, pid, tid, .. }: Origin,
        parent: ThreadId,
    ) {
        let row = &builder.trace.threads[parent];
        let (name, parent) = (row.name.clone(), row.process);
        // An attach may have found it in `/proc` already.
        if self.has_thread(tid) {
            return;
        }
        if pid == tid {
            if !self.targets.process_started(pid, Some(builder.trace.processes[parent].pid), "") {
                return;
            }
            let process = builder.process_forked(time_ns, pid, parent);
            self.files.forked(parent, process);
            self.runtimes.forked(builder, parent, process);
        }
        let thread = self.live_thread(builder, time_ns, pid, tid);
        builder.thread_named(thread, &name);
        if self.records_waits {
            builder.switched_out(time_ns, thread, true, StackId::EMPTY);
        }
    }

    pub fn named(
        &mut self,
        builder: &mut Builder,
        Origin { time_ns, pid, tid, .. }: Origin,
        name: &str,
        exec: bool,
    ) {
        if !exec && !self.has_thread(tid) {
            return;
        }
        // A thread that execs takes over the main thread's id, and all others end.
        let thread = self.live_thread(builder, time_ns, pid, tid);
        builder.thread_named(thread, name);
        if exec {
            let process = builder.trace.threads[thread].process;
            if self.before_exec.take_if(|launched| *launched == pid).is_some() {
                builder.trace.threads.edit(thread).start_ns = time_ns;
                builder.trace.processes.edit(process).start_ns = time_ns;
            }
            let running = self.running.entry(process).or_default();
            let others: Vec<_> = running.threads.iter().copied().filter(|&other| other != thread).collect();
            (running.exec, running.awaits_program) = (Exec::Loading, true);
            self.runtimes.ended(process);
            others.into_iter().for_each(|other| self.end_thread(builder, time_ns, other));
            builder.process_execed(time_ns, process, name);
            self.without_command_line.push(process);
            self.files.execed(time_ns, process);
        }
    }

    pub fn mapped(&mut self, builder: &mut Builder, time_ns: u64, mapped: &Mapped) {
        let Some(process) = builder.find_process(mapped.pid) else { return };
        let Some(running) = self.running.get_mut(&process) else { return };
        if mapped.path.starts_with(b"/")
            && !mapped.path.starts_with(b"//")
            && std::mem::take(&mut running.awaits_program)
        {
            complete_name(builder, process, &String::from_utf8_lossy(mapped.path));
        }
        if mapped.path == VDSO && running.exec == Exec::Loading {
            running.exec = Exec::Loaded;
        }
        self.runtimes.mapped(builder, process, mapped.path, mapped.start..mapped.end);
        let parent_pid =
            builder.trace.processes[process].parent.map(|parent| builder.trace.processes[parent].pid);
        let (module, offset) =
            match self.binaries.place(builder, &mut self.stacks.unwinder, mapped, parent_pid) {
                Some(place) => place,
                None if mapped.path == b"[vsyscall]" => return,
                None => (self.runtimes.module(builder, process), mapped.start),
            };
        builder.map(
            time_ns,
            Space::Process(process),
            Mapping { start: mapped.start, end: mapped.end, offset, module },
        );
    }

    pub fn exited(&mut self, builder: &mut Builder, time_ns: u64, pid: u32, thread: ThreadId) {
        let (process, tid) = (builder.trace.threads[thread].process, builder.trace.threads[thread].tid);
        self.end_thread(builder, time_ns, thread);
        // The kernel takes the events away from a process that gains rights, and reports that as an exit.
        if !self.running.contains_key(&process)
            && procfs::thread(pid, tid).is_some_and(|task| !task.is_exiting)
        {
            let text = "A target started a program that runs with other rights, such as sudo, and was not recorded from there on.";
            builder.trace.info.notice(text, "Run tracesift itself with sudo.");
        }
    }

    fn end_thread(&mut self, builder: &mut Builder, time_ns: u64, thread: ThreadId) {
        let (process, tid) = (builder.trace.threads[thread].process, builder.trace.threads[thread].tid);
        let Some(running) = self.running.get_mut(&process) else { return };
        if !running.threads.remove(&thread) {
            return;
        }
        self.tids.remove(&tid);
        builder.thread_ended(time_ns, thread);
        self.files.thread_ended(thread);
        if running.threads.is_empty() {
            self.running.remove(&process);
            self.files.process_ended(process);
            self.runtimes.ended(process);
            self.targets.process_ended(builder.trace.processes[process].pid);
            builder.process_ended(time_ns, process);
        }
    }

    /// The whole stack of a sample; empty if its source takes none.
    #[inline]
    pub fn stack(
        &mut self,
        builder: &mut Builder,
        time_ns: u64,
        thread: ThreadId,
        sample: &Sample,
        pieces: Option<&[Piece]>,
        in_kernel: bool,
    ) -> StackId {
        if sample.registers.is_none() && sample.kernel_chain.is_empty() {
            return StackId::EMPTY;
        }
        let (process, mut done) = (builder.trace.threads[thread].process, Exec::Done);
        let exec = self.running.get_mut(&process).map_or(&mut done, |running| &mut running.exec);
        let user = user_stack(
            &mut self.stacks.unwinder,
            builder,
            (time_ns, thread),
            sample,
            pieces,
            in_kernel,
            exec,
        );
        self.stacks.with_kernel(builder, user, sample.kernel_chain)
    }

    /// Every record up to this time has been handled.
    pub fn end_round(&mut self, builder: &mut Builder, time_ns: u64) {
        self.without_command_line.retain(|&process| {
            let Some(running) = self.running.get(&process) else { return false };
            // If the process has run another program by now, that record will replace this.
            let line = procfs::command_line(builder.trace.processes[process].pid);
            let is_early = line.is_none() && running.exec != Exec::Done;
            line.into_iter().for_each(|line| builder.trace.processes.edit(process).command_line = line);
            is_early
        });
        let needed_from_ns = self.runtimes.end_round(builder, time_ns);
        builder.forget_before(needed_from_ns);
    }
}

/// Takes the name of a process from its program's path, where the kernel's is cut or says nothing.
fn complete_name(builder: &mut Builder, process: ProcessId, program: &str) {
    let whole = &*String::from_utf8_lossy(tracesift_procfs::file_name(program.as_bytes()));
    let name = &builder.trace.processes[process].name;
    let is_cut =
        name.len() >= NAME_BYTES && whole.starts_with(name.trim_end_matches(char::REPLACEMENT_CHARACTER));
    if is_cut || name == "exe" && !whole.is_empty() {
        builder.trace.processes.edit(process).name = whole.into();
    }
}
