//! Thread lifetimes whose process may be told only later.

use rustc_hash::FxHashMap;
use tracesift_trace::{Builder, ProcessId, Thread, ThreadId};

use crate::decode::{self, Lifetimes, Phase};
use crate::record::NO_ID;

/// One lifetime of a tid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Task(pub u32);

impl Task {
    /// The idle threads of all processors.
    pub const IDLE: Self = Self(0);
}

#[derive(Debug)]
struct Life {
    tid: u32,
    start_ns: u64,
    /// Set once a record has said which process it belongs to.
    owner: Option<(ThreadId, ProcessId)>,
    /// Its row in the process of unknown threads, if it needed one before that.
    stand_in: Option<(ThreadId, ProcessId)>,
    earlier: Option<Task>,
}

#[derive(Debug)]
pub(super) struct Tasks {
    lives: Vec<Life>,
    newest: FxHashMap<u32, Task>,
    /// Threads that logged in the context of another process than their own.
    visitors: FxHashMap<(ProcessId, u32), Task>,
    processes: Lifetimes,
}

impl Default for Tasks {
    fn default() -> Self {
        let mut tasks = Self {
            lives: Vec::new(),
            newest: FxHashMap::default(),
            visitors: FxHashMap::default(),
            processes: Lifetimes::default(),
        };
        tasks.begin(0, 0);
        tasks
    }
}

impl Tasks {
    #[inline]
    pub fn task(&mut self, tid: u32) -> Task {
        if tid == 0 {
            Task::IDLE
        } else {
            self.newest.get(&tid).copied().unwrap_or_else(|| self.begin(0, tid))
        }
    }

    /// The thread that had this id at an earlier time.
    pub fn task_at(&mut self, tid: u32, time_ns: u64) -> Task {
        let mut task = self.task(tid);
        while let Life { start_ns, earlier: Some(earlier), .. } = *self.life(task)
            && start_ns > time_ns
        {
            task = earlier;
        }
        task
    }

    /// The thread of an event that names its process too.
    pub fn in_process(&mut self, pid: u32, tid: u32, builder: &mut Builder) -> Task {
        let process = process_row(pid, builder);
        let task = self.task(tid);
        match self.life(task).owner {
            Some((_, owner)) if owner == process => return task,
            None if tid != NO_ID && pid != NO_ID && (tid == 0) == (pid == 0) => {
                return self.adopt(task, process, builder);
            }
            _ => {}
        }
        if let Some(&visitor) = self.visitors.get(&(process, tid)) {
            return visitor;
        }
        let visitor = self.add(0, tid, None);
        self.visitors.insert((process, tid), visitor);
        self.adopt(visitor, process, builder)
    }

    /// The thread's row, if its process is known.
    #[inline]
    pub fn known_row(&self, task: Task) -> Option<ThreadId> {
        self.life(task).owner.map(|(thread, _)| thread)
    }

    /// The thread's row and process. A thread of no known process goes to one named `[unknown]`.
    #[inline(always)]
    pub fn row(&mut self, task: Task, builder: &mut Builder) -> (ThreadId, ProcessId) {
        self.life(task).owner.unwrap_or_else(|| self.stand_in(task, builder))
    }

    #[cold]
    fn stand_in(&mut self, task: Task, builder: &mut Builder) -> (ThreadId, ProcessId) {
        let life = &mut self.lives[task.0 as usize];
        life.stand_in.unwrap_or_else(|| {
            let process = process_row(if task == Task::IDLE { 0 } else { NO_ID }, builder);
            *life.stand_in.insert(life.add_row(process, builder))
        })
    }

    pub fn tid(&self, task: Task) -> u32 {
        self.life(task).tid
    }

    pub fn process(&mut self, time_ns: u64, record: &decode::Process<'_>, builder: &mut Builder) {
        let decode::Process { pid, parent_pid, phase, .. } = *record;
        let elder = phase != Phase::Start && !self.processes.is_known(pid);
        if self.processes.begins(pid, parent_pid, phase) {
            let name = record.name();
            let process = match builder.find_process(pid) {
                Some(unannounced) if elder => unannounced,
                _ => builder.process_started(
                    if elder { 0 } else { time_ns },
                    pid,
                    Some(parent_pid).filter(|_| pid != 0),
                    &name,
                ),
            };
            let row = builder.trace.processes.edit(process);
            (row.name, row.parent_pid, row.command_line) =
                (name.into_owned(), Some(parent_pid), record.command_line.text());
        }
        if phase == Phase::End {
            let process = builder.process(pid);
            builder.process_ended(time_ns, process);
        }
    }

    /// Calls `ended` for each thread that the record ends.
    pub fn thread(
        &mut self,
        time_ns: u64,
        record: &decode::Thread<'_>,
        builder: &mut Builder,
        mut ended: impl FnMut(Task),
    ) {
        let process = process_row(record.pid, builder);
        let known = self.newest.get(&record.tid).copied();
        let foreign = |task| {
            self.life(task).owner.is_some_and(|(_, owner)| builder.trace.processes[owner].pid != record.pid)
        };
        let task = match known {
            Some(task) if task == Task::IDLE || record.phase != Phase::Start && !foreign(task) => task,
            None if record.phase != Phase::Start => self.begin(0, record.tid),
            _ => {
                known.into_iter().for_each(&mut ended);
                self.begin(time_ns, record.tid)
            }
        };
        if self.life(task).owner.is_none() {
            self.adopt(task, process, builder);
        }
        if !record.name.0.is_empty() {
            let thread = self.row(task, builder).0;
            builder.thread_named(thread, &record.name.text());
        }
        if record.phase == Phase::End && task != Task::IDLE {
            ended(task);
        }
    }

    pub fn name(&mut self, pid: u32, tid: u32, name: &str, builder: &mut Builder) {
        let task = self.in_process(pid, tid, builder);
        let thread = self.row(task, builder).0;
        builder.thread_named(thread, name);
    }

    fn life(&self, task: Task) -> &Life {
        &self.lives[task.0 as usize]
    }

    fn begin(&mut self, start_ns: u64, tid: u32) -> Task {
        let task = self.add(start_ns, tid, self.newest.get(&tid).copied());
        self.newest.insert(tid, task);
        task
    }

    fn add(&mut self, start_ns: u64, tid: u32, earlier: Option<Task>) -> Task {
        self.lives.push(Life { tid, start_ns, owner: None, stand_in: None, earlier });
        Task(self.lives.len() as u32 - 1)
    }

    fn adopt(&mut self, task: Task, process: ProcessId, builder: &mut Builder) -> Task {
        let life = &mut self.lives[task.0 as usize];
        life.owner = Some(match life.stand_in {
            Some((thread, _)) => {
                builder.trace.threads.edit(thread).process = process;
                (thread, process)
            }
            None => life.add_row(process, builder),
        });
        task
    }
}

impl Life {
    /// The builder's own lifetimes would end a thread before its waits are resolved.
    fn add_row(&self, process: ProcessId, builder: &mut Builder) -> (ThreadId, ProcessId) {
        let start_ns = self.start_ns.max(builder.trace.processes[process].start_ns);
        (
            builder.trace.threads.push(Thread {
                tid: self.tid,
                process,
                name: String::new(),
                start_ns,
                end_ns: None,
            }),
            process,
        )
    }
}

fn process_row(pid: u32, builder: &mut Builder) -> ProcessId {
    builder
        .find_process(pid)
        .unwrap_or_else(|| builder.process_started(0, pid, None, if pid == NO_ID { "[unknown]" } else { "" }))
}
