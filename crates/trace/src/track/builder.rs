//! Turns the ids and addresses of a source into rows of a trace.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::address_space::{AddressSpace, Mapping};
use super::waits::OpenWaits;
use crate::{
    Frame, FrameId, Module, ModuleId, Process, ProcessId, StackId, Thread, ThreadId, Trace, Wait, Waker,
};

/// Whose addresses a mapping belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Seen by every process.
    Kernel,
    Process(ProcessId),
}

/// Takes the events of one source, in time order. A pid or tid means its newest lifetime, also after
/// that has ended, since some events come late.
#[derive(Debug, Default)]
pub struct Builder {
    pub trace: Trace,
    processes: FxHashMap<u32, ProcessId>,
    threads: FxHashMap<u32, ThreadId>,
    modules: FxHashMap<Module, ModuleId>,
    spaces: FxHashMap<Space, AddressSpace>,
    /// Spaces that hold something which [`Builder::forget_before`] can drop, and since when.
    aging: VecDeque<(u64, Space)>,
    waits: OpenWaits,
    stack_generation: u64,
}

/// Lifetimes.
impl Builder {
    /// Starts a new lifetime for `pid`, with nothing mapped. A process older than the trace has time 0.
    pub fn process_started(
        &mut self,
        time_ns: u64,
        pid: u32,
        parent_pid: Option<u32>,
        name: &str,
    ) -> ProcessId {
        if let Some(old) = self.find_process(pid) {
            self.process_ended(time_ns, old);
        }
        let parent = parent_pid.and_then(|pid| self.find_process(pid));
        let parent = parent.filter(|&parent| self.trace.processes[parent].end_ns.is_none());
        let row =
            Process { pid, parent_pid, parent, name: name.into(), start_ns: time_ns, ..Process::default() };
        let process = self.trace.processes.push(row);
        self.processes.insert(pid, process);
        process
    }

    /// Starts a process as a copy of its parent.
    pub fn process_forked(&mut self, time_ns: u64, pid: u32, parent: ProcessId) -> ProcessId {
        let Process { pid: parent_pid, name, command_line, .. } = self.trace.processes[parent].clone();
        let process = self.process_started(time_ns, pid, Some(parent_pid), &name);
        self.trace.processes.edit(process).command_line = command_line;
        if let Some(space) = self.spaces.get(&Space::Process(parent)) {
            self.spaces.insert(Space::Process(process), space.forked());
        }
        process
    }

    /// The process runs another program from now on.
    pub fn process_execed(&mut self, time_ns: u64, process: ProcessId, name: &str) {
        let row = self.trace.processes.edit(process);
        row.name = name.into();
        row.command_line.clear();
        self.unmap(time_ns, Space::Process(process), 0, u64::MAX);
    }

    pub fn process_ended(&mut self, time_ns: u64, process: ProcessId) {
        if self.trace.processes[process].end_ns.is_none() {
            self.trace.processes.edit(process).end_ns = Some(time_ns);
            self.aging.push_back((time_ns, Space::Process(process)));
        }
    }

    #[inline]
    pub fn find_process(&self, pid: u32) -> Option<ProcessId> {
        self.processes.get(&pid).copied()
    }

    /// The process with this pid; a nameless one if the source never announced it.
    pub fn process(&mut self, pid: u32) -> ProcessId {
        self.find_process(pid).unwrap_or_else(|| self.process_started(0, pid, None, ""))
    }

    /// Starts a new lifetime for `tid`. A thread older than the trace has time 0.
    pub fn thread_started(&mut self, time_ns: u64, process: ProcessId, tid: u32) -> ThreadId {
        if let Some(old) = self.find_thread(tid) {
            self.thread_ended(time_ns.max(self.trace.threads[old].start_ns), old);
        }
        let row = Thread { tid, process, name: String::new(), start_ns: time_ns, end_ns: None };
        let thread = self.trace.threads.push(row);
        self.threads.insert(tid, thread);
        thread
    }

    pub fn thread_named(&mut self, thread: ThreadId, name: &str) {
        if self.trace.threads[thread].name != name {
            self.trace.threads.edit(thread).name = name.into();
        }
    }

    pub fn thread_ended(&mut self, time_ns: u64, thread: ThreadId) {
        if self.trace.threads[thread].end_ns.is_none() {
            self.trace.threads.edit(thread).end_ns = Some(time_ns);
            self.switched_in(time_ns, thread, None);
            self.waits.forget(thread);
        }
    }

    #[inline]
    pub fn find_thread(&self, tid: u32) -> Option<ThreadId> {
        self.threads.get(&tid).copied()
    }

    /// The thread with this tid in this process; a nameless one if the source never announced it.
    #[inline]
    pub fn thread(&mut self, time_ns: u64, pid: u32, tid: u32) -> ThreadId {
        let process = self.process(pid);
        match self.find_thread(tid) {
            Some(thread) if self.trace.threads[thread].process == process => thread,
            Some(_) => self.thread_started(time_ns, process, tid),
            None => self.thread_started(self.trace.processes[process].start_ns, process, tid),
        }
    }
}

/// Mappings and stacks.
impl Builder {
    /// The id of a module, which is added if it is new.
    pub fn module(&mut self, module: Module) -> ModuleId {
        *self.modules.entry(module).or_insert_with_key(|module| self.trace.modules.push(module.clone()))
    }

    /// Maps a module over whatever was in its range.
    pub fn map(&mut self, time_ns: u64, space: Space, mapping: Mapping) {
        self.change_space(time_ns, space, |addresses| addresses.map(time_ns, mapping));
    }

    pub fn unmap(&mut self, time_ns: u64, space: Space, start: u64, end: u64) {
        self.change_space(time_ns, space, |addresses| addresses.unmap(time_ns, start, end));
    }

    /// Gives a process that was just forked its own module in place of one of its parent's.
    pub fn unshare_module(&mut self, process: ProcessId, shared: ModuleId, own: ModuleId) {
        self.change_space(0, Space::Process(process), |addresses| addresses.rename(shared, own));
    }

    fn change_space(&mut self, time_ns: u64, space: Space, change: impl FnOnce(&mut AddressSpace)) {
        let addresses = self.spaces.entry(space).or_default();
        let generation = addresses.generation;
        change(addresses);
        if addresses.generation != generation {
            self.aging.push_back((time_ns, space));
        }
    }

    /// What the process had at an address at that time, the kernel's mappings included.
    pub fn mapping(&self, time_ns: u64, process: ProcessId, address: u64) -> Option<Mapping> {
        let find = |space| self.spaces.get(&space)?.find(time_ns, address);
        find(Space::Process(process)).or_else(|| find(Space::Kernel))
    }

    /// Changes whenever a mapped address of the process takes a new meaning. It tells when a cache of
    /// its addresses is stale.
    #[inline]
    pub fn mapping_generation(&self, process: ProcessId) -> u64 {
        self.spaces.get(&Space::Process(process)).map_or(0, |addresses| addresses.generation)
    }

    /// The frame at exactly this address.
    pub fn frame(&mut self, time_ns: u64, process: ProcessId, address: u64) -> FrameId {
        let unknown = Frame { module: ModuleId::UNKNOWN, address };
        let frame = self.mapping(time_ns, process, address).map_or(unknown, |mapping| mapping.frame(address));
        self.trace.frames.intern(frame)
    }

    /// The stack of an instruction pointer followed by its return addresses, innermost first.
    pub fn stack(&mut self, time_ns: u64, process: ProcessId, addresses: &[u64], truncated: bool) -> StackId {
        let root = if truncated { StackId::TRUNCATED } else { StackId::EMPTY };
        self.stack_below(root, time_ns, process, addresses)
    }

    /// As [`Builder::stack`], called from `parent`: the kernel half below the user half, say.
    pub fn stack_below(
        &mut self,
        parent: StackId,
        time_ns: u64,
        process: ProcessId,
        addresses: &[u64],
    ) -> StackId {
        addresses.iter().enumerate().rfold(parent, |stack, (depth, &address)| {
            let frame = self.frame(time_ns, process, address.saturating_sub(u64::from(depth > 0)));
            self.trace.stacks.child(stack, frame)
        })
    }

    /// Empties the table of stacks, so that a circular recording's memory has a bound. No record and no
    /// reserved stack may be left in the trace.
    pub fn forget_stacks(&mut self) {
        let old = std::mem::take(&mut self.trace.stacks);
        for stack in self.waits.stacks_mut() {
            let frames: Vec<FrameId> = old.frames(*stack).collect();
            *stack = self.trace.stacks.extend(StackId::EMPTY, frames.into_iter().rev());
        }
        self.stack_generation += 1;
    }

    /// Changes when [`Builder::forget_stacks`] makes every [`StackId`] that a source has kept stale.
    #[inline]
    pub fn stack_generation(&self) -> u64 {
        self.stack_generation
    }

    /// Promises that no address will be resolved for an earlier time, which frees old mappings.
    pub fn forget_before(&mut self, time_ns: u64) {
        while let Some((_, space)) = self.aging.pop_front_if(|(since_ns, _)| *since_ns < time_ns) {
            let ended = |process| self.trace.processes[process].end_ns.is_some_and(|end_ns| end_ns < time_ns);
            if matches!(space, Space::Process(process) if ended(process)) {
                self.spaces.remove(&space);
            } else if let Some(addresses) = self.spaces.get_mut(&space) {
                addresses.forget_before(time_ns);
            }
        }
    }
}

/// Waits, and the end.
impl Builder {
    /// The thread leaves the CPU, still `runnable` if it was preempted.
    pub fn switched_out(&mut self, time_ns: u64, thread: ThreadId, runnable: bool, stack: StackId) {
        if self.trace.threads[thread].end_ns.is_none() {
            self.waits.begin(time_ns, thread, runnable, stack);
        }
    }

    /// A blocked thread becomes runnable.
    pub fn woken(&mut self, time_ns: u64, thread: ThreadId, waker: Waker) {
        self.waits.wake(time_ns, thread, waker);
    }

    /// The thread gets a CPU, which adds its wait to the trace. ETW gives the `stack` only now.
    pub fn switched_in(&mut self, time_ns: u64, thread: ThreadId, stack: Option<StackId>) {
        self.trace.waits.extend(self.waits.end(time_ns, thread, stack));
    }

    /// Drops the waits in progress, whose ends may have been lost.
    pub fn abandon_waits(&mut self) {
        self.waits = OpenWaits::default();
    }

    /// The waits in progress, as if they ended now.
    pub fn waits_in_progress(&self, time_ns: u64) -> Vec<Wait> {
        self.waits.clone().end_all(time_ns).collect()
    }

    /// A builder with the waits and a copy of the threads, in which another core can go on making waits.
    pub fn lend_waits(&mut self) -> Self {
        let (threads, waits) = (self.trace.threads.clone(), std::mem::take(&mut self.trace.waits));
        Self {
            trace: Trace { threads, waits, ..Trace::default() },
            waits: std::mem::take(&mut self.waits),
            ..Self::default()
        }
    }

    /// Takes the waits, and the ends of threads, from what [`Builder::lend_waits`] gave.
    pub fn take_back_waits(&mut self, lent: Self) {
        (self.waits, self.trace.waits) = (lent.waits, lent.trace.waits);
        for (id, thread) in lent.trace.threads.iter() {
            if thread.end_ns != self.trace.threads[id].end_ns {
                self.trace.threads.edit(id).end_ns = thread.end_ns;
            }
        }
    }

    /// Ends the recording and the waits in progress.
    pub fn close(&mut self, time_ns: u64) {
        self.trace.waits.extend(self.waits.end_all(time_ns));
        self.trace.info.duration_ns = self.trace.info.duration_ns.max(time_ns);
    }

    /// Closes the trace and makes it ready to query.
    pub fn finish(mut self, time_ns: u64) -> Trace {
        self.close(time_ns);
        self.trace.settle();
        self.trace
    }
}
