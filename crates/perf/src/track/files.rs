//! Turns system calls into file operations, by following what each descriptor means.
//!
//! A path comes from the call that opened it, where BPF or the kernel copies it. Otherwise `/proc`
//! is asked. That tells what the descriptor means now, so the answer is taken back if the records up to
//! now turn out to close it. Rows therefore wait for one round.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tracesift_trace::{FileIo, FileOperation, ProcessId, StringId, ThreadId, Trace};

use crate::kernel::{now_ns, procfs};
use crate::sources::{Call, FileCall};

/// The working folder counts as a descriptor.
const FOLDER: i32 = libc::AT_FDCWD;

#[derive(Clone)]
struct Descriptor {
    path: Rc<Cell<StringId>>,
    /// When `/proc` gave the path, and what is left if that was too late.
    looked_up: Option<(u64, StringId)>,
    closes_on_exec: bool,
}

impl Descriptor {
    fn known(path: StringId, closes_on_exec: bool) -> Self {
        Self { path: Rc::new(Cell::new(path)), looked_up: None, closes_on_exec }
    }

    fn is_certain(&self, time_ns: u64) -> bool {
        self.looked_up.is_none_or(|(asked_ns, _)| asked_ns < time_ns)
    }

    fn close(&self, time_ns: u64) {
        self.looked_up
            .filter(|_| !self.is_certain(time_ns))
            .inspect(|&(_, otherwise)| self.path.set(otherwise));
    }
}

/// A call that has not returned yet.
struct Entered {
    time_ns: u64,
    number: u64,
    call: Call,
    operation: Option<FileOperation>,
    arguments: [i32; 3],
    file: Descriptor,
    /// `file` has the whole path, not only the text that the call was given.
    is_resolved: bool,
}

#[derive(Default)]
pub struct Files {
    pub is_following: bool,
    /// The clock's reading at the start of the trace.
    pub origin_ns: u64,
    tables: FxHashMap<ProcessId, FxHashMap<i32, Descriptor>>,
    entered: FxHashMap<ThreadId, Entered>,
    /// The rows of this round, and of the one before.
    rows: [Vec<(FileIo, Rc<Cell<StringId>>)>; 2],
}

/// A word of a system call's record: its number, then its arguments or its result.
fn word(raw: &[u8], at: usize) -> u64 {
    raw.get(8 + 8 * at..).and_then(<[u8]>::first_chunk).map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

impl Files {
    pub fn new(is_following: bool) -> Self {
        Self { is_following, ..Self::default() }
    }

    /// Asks `/proc` for what a new target holds from its start, which it may close before its first round.
    pub fn read_descriptors(&mut self, trace: &mut Trace, process: ProcessId) {
        for number in [FOLDER, 0, 1, 2].into_iter().filter(|_| self.is_following) {
            let descriptor = self.look_up(trace, process, number, StringId::EMPTY);
            self.tables
                .entry(process)
                .or_default()
                .insert(number, Descriptor { closes_on_exec: false, ..descriptor });
        }
    }

    fn look_up(&self, trace: &mut Trace, process: ProcessId, number: i32, otherwise: StringId) -> Descriptor {
        let path =
            procfs::descriptor_path(trace.processes[process].pid, (number != FOLDER).then_some(number));
        let path = path.map_or(otherwise, |path| trace.string(&path));
        // Its flags are unknown, and forgetting it at an exec only costs another look.
        Descriptor {
            looked_up: Some((now_ns() - self.origin_ns, otherwise)),
            ..Descriptor::known(path, true)
        }
    }

    fn descriptor(&mut self, trace: &mut Trace, process: ProcessId, number: i32) -> Descriptor {
        if let Some(known) = self.tables.get(&process).and_then(|table| table.get(&number)) {
            return known.clone();
        }
        let descriptor = self.look_up(trace, process, number, StringId::EMPTY);
        self.tables.entry(process).or_default().insert(number, descriptor.clone());
        descriptor
    }

    fn set(&mut self, time_ns: u64, process: ProcessId, number: i32, descriptor: Option<Descriptor>) {
        let table = self.tables.entry(process).or_default();
        let old = match descriptor {
            Some(descriptor) => table.insert(number, descriptor),
            None => table.remove(&number),
        };
        old.inspect(|old| old.close(time_ns));
    }

    fn close_where(&mut self, time_ns: u64, process: ProcessId, closes: impl Fn(i32, &Descriptor) -> bool) {
        if let Some(table) = self.tables.get_mut(&process) {
            table
                .extract_if(|&number, descriptor| closes(number, descriptor))
                .for_each(|(_, old)| old.close(time_ns));
        }
    }

    pub fn call(
        &mut self,
        trace: &mut Trace,
        time_ns: u64,
        thread: ThreadId,
        call: FileCall,
        name: Option<&str>,
        raw: &[u8],
    ) {
        let (process, number) = (trace.threads[thread].process, u64::from(word(raw, 0) as u32));
        let FileCall::Entry(call, operation) = call else {
            if let Some(entered) = self.entered.remove(&thread).filter(|entered| entered.number == number) {
                self.returned(trace, time_ns, thread, entered, word(raw, 1) as i64);
            }
            return;
        };
        let arguments = [1, 2, 3].map(|at| word(raw, at) as i32);
        let (file, is_resolved) = match call {
            Call::Path { at } | Call::Open { at, .. } => {
                self.resolve(trace, time_ns, process, if at { arguments[0] } else { FOLDER }, name)
            }
            Call::ChangeFolder { by_descriptor: false } => {
                self.resolve(trace, time_ns, process, FOLDER, name)
            }
            _ => (self.descriptor(trace, process, arguments[0]), true),
        };
        // Another thread may get the number before the call returns.
        match call {
            Call::Close => self.set(time_ns, process, arguments[0], None),
            Call::CloseRange => {
                let range = arguments[0] as u32..=arguments[1] as u32;
                self.close_where(time_ns, process, |number, _| {
                    number != FOLDER && range.contains(&(number as u32))
                });
            }
            _ => {}
        }
        self.entered
            .insert(thread, Entered { time_ns, number, call, operation, arguments, file, is_resolved });
    }

    /// The file that a call names from a folder, and whether its whole path is known.
    fn resolve(
        &mut self,
        trace: &mut Trace,
        time_ns: u64,
        process: ProcessId,
        folder: i32,
        name: Option<&str>,
    ) -> (Descriptor, bool) {
        let Some(name) = name else { return (Descriptor::known(StringId::EMPTY, true), false) };
        // The kernel's own copy of a long path ends like this.
        if name.len() > 60 && name.ends_with("...") {
            return (Descriptor::known(trace.string(name), true), false);
        }
        if name.starts_with('/') {
            return (Descriptor::known(trace.string(name), true), true);
        }
        let folder = self.descriptor(trace, process, folder);
        if name.is_empty() {
            return (folder, true);
        }
        if !folder.is_certain(time_ns) || folder.path.get() == StringId::EMPTY {
            return (Descriptor::known(trace.string(name), true), false);
        }
        let path: std::path::PathBuf =
            Path::new(&trace.strings[folder.path.get()]).join(name).components().collect();
        (Descriptor::known(trace.string(&path.to_string_lossy()), true), true)
    }

    fn returned(&mut self, trace: &mut Trace, time_ns: u64, thread: ThreadId, entered: Entered, result: i64) {
        let Entered { call, arguments, mut file, .. } = entered;
        let process = trace.threads[thread].process;
        let has_flag = |at: usize| arguments[at] & libc::O_CLOEXEC != 0;
        // The descriptor that now means `file`, and whether an exec closes it.
        let changed = match (call, arguments[1]) {
            _ if result < 0 => None,
            (Call::Open { flags, .. }, _) => Some((result as i32, flags.is_none_or(has_flag))),
            (Call::Duplicate { flags }, _) => Some((result as i32, flags.is_some_and(has_flag))),
            (Call::Control, libc::F_DUPFD) => Some((result as i32, false)),
            (Call::Control, libc::F_DUPFD_CLOEXEC) => Some((result as i32, true)),
            (Call::Control, libc::F_SETFD) => Some((arguments[0], arguments[2] & libc::FD_CLOEXEC != 0)),
            (Call::ChangeFolder { .. }, _) => Some((FOLDER, false)),
            _ => None,
        };
        if let Some((number, closes_on_exec)) = changed {
            if !entered.is_resolved {
                file = self.look_up(trace, process, number, file.path.get());
            }
            self.set(time_ns, process, number, Some(Descriptor { closes_on_exec, ..file.clone() }));
        }
        if let Some(operation) = entered.operation {
            let moves_data = matches!(operation, FileOperation::Read | FileOperation::Write);
            let bytes = if moves_data { result.max(0) as u64 } else { 0 };
            let (time_ns, duration_ns) = (entered.time_ns, time_ns.saturating_sub(entered.time_ns));
            self.rows[0].push((
                FileIo { time_ns, duration_ns, bytes, thread, path: StringId::EMPTY, operation },
                file.path,
            ));
        }
    }

    pub fn forked(&mut self, parent: ProcessId, child: ProcessId) {
        self.tables.get(&parent).cloned().map(|table| self.tables.insert(child, table));
    }

    pub fn execed(&mut self, time_ns: u64, process: ProcessId) {
        self.close_where(time_ns, process, |_, descriptor| descriptor.closes_on_exec);
    }

    pub fn thread_ended(&mut self, thread: ThreadId) {
        self.entered.remove(&thread);
    }

    pub fn process_ended(&mut self, process: ProcessId) {
        self.tables.remove(&process);
    }

    /// After a loss, any descriptor may mean another file.
    pub fn forget_descriptors(&mut self, time_ns: u64) {
        self.tables.drain().flat_map(|(_, table)| table).for_each(|(_, old)| old.close(time_ns));
        self.entered.clear();
    }

    /// Stores the rows whose paths can no longer change.
    pub fn end_round(&mut self, trace: &mut Trace, is_last: bool) {
        for _ in 0..1 + usize::from(is_last) {
            trace
                .file_io
                .extend(self.rows[1].drain(..).map(|(row, path)| FileIo { path: path.get(), ..row }));
            self.rows.swap(0, 1);
        }
    }
}
