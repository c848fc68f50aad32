//! The modules of a file's mappings, and the stacks that run through them.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_runtimes::code::{CodeMap, Time, perf_map};
use tracesift_trace::{
    Builder, Frame, Mapping, Module, ModuleId, ModuleIdentity, ModuleKind, ProcessId, Space, StackId,
    ThreadId,
};
use tracesift_unwind::Unwinder;

use super::description::Description;
use super::event::Event;
use super::{Options, local};
use crate::records::{Exec, FileKey, Mapped, Sample, VDSO, is_memory, part, user_stack};

const KERNEL_IMAGE: &[u8] = b"[kernel.kallsyms]";

struct Kernel {
    text: u64,
    image: Range<u64>,
    /// For the addresses in the image, and for those of code that was loaded later.
    modules: [ModuleId; 2],
}

#[derive(Default)]
struct Process {
    exec: Exec,
    /// Holds the code that it makes at run time.
    jit: Option<ModuleId>,
}

pub struct Code<'a> {
    options: Options<'a>,
    /// Made only for a file that has copies of stacks.
    unwinder: Option<Unwinder>,
    given_to_unwinder: FxHashSet<ModuleId>,
    /// By path and inode.
    local_identities: FxHashMap<(Vec<u8>, u64), ModuleIdentity>,
    kernel: Option<Kernel>,
    processes: FxHashMap<ProcessId, Process>,
}

/// A sample whose stack is wanted.
pub struct Sampled<'a> {
    pub time_ns: u64,
    pub thread: ThreadId,
    pub event: &'a Event,
    pub in_kernel: bool,
    pub pc: u64,
    pub sample: &'a Sample<'a>,
}

fn kernel_module(builder: &mut Builder, identity: ModuleIdentity) -> ModuleId {
    builder.module(Module { identity, ..Module::new(ModuleKind::LinuxKernel, b"[kernel]") })
}

impl<'a> Code<'a> {
    pub fn new(options: Options<'a>) -> Self {
        let (given_to_unwinder, local_identities, processes) = Default::default();
        Self { options, unwinder: None, given_to_unwinder, local_identities, kernel: None, processes }
    }

    pub fn execed(&mut self, process: ProcessId) {
        self.processes.insert(process, Process { exec: Exec::Loading, jit: None });
    }

    /// Only the kernel's image matters, since `/proc/kallsyms` names its modules too.
    pub fn mapped_in_kernel(&mut self, builder: &mut Builder, description: &Description, mapped: &Mapped) {
        // The offset is the address of `_text`, and zero if the recorder was not allowed to know it.
        if !mapped.path.starts_with(KERNEL_IMAGE) || mapped.offset == 0 {
            return;
        }
        let build_id = match mapped.file {
            FileKey::BuildId(id) => Some(id),
            FileKey::Inode(_) => description.build_ids.get(KERNEL_IMAGE).map(Vec::as_slice),
        };
        let running = local::running_kernel(description, self.options.written, build_id, mapped.offset);
        let identity = |applies| {
            if applies { ModuleIdentity::Boot(running.boot_id.clone()) } else { ModuleIdentity::None }
        };
        let modules = [running.is_same_build, running.is_same_boot]
            .map(|applies| kernel_module(builder, identity(applies)));
        self.kernel = Some(Kernel { text: mapped.offset, image: mapped.start..mapped.end, modules });
    }

    pub fn mapped(
        &mut self,
        builder: &mut Builder,
        description: &Description,
        time_ns: u64,
        mapped: &Mapped,
    ) {
        let process = builder.process(mapped.pid);
        let state = self.processes.entry(process).or_default();
        if mapped.path == VDSO && state.exec == Exec::Loading {
            state.exec = Exec::Loaded;
        }
        let (module, offset) = if mapped.path != VDSO && is_memory(mapped.path) {
            let new = || builder.trace.modules.push(Module::new(ModuleKind::Jit, b"[jit]"));
            (*state.jit.get_or_insert_with(new), mapped.start)
        } else {
            (self.binary(builder, description, mapped), mapped.offset)
        };
        builder.map(
            time_ns,
            Space::Process(process),
            Mapping { start: mapped.start, end: mapped.end, offset, module },
        );
    }

    fn binary(&mut self, builder: &mut Builder, description: &Description, mapped: &Mapped) -> ModuleId {
        let path = tracesift_procfs::undeleted(mapped.path);
        // The listed vDSO is that of 64-bit processes.
        let listed =
            description.build_ids.get(path).filter(|_| path != VDSO || mapped.start > u32::MAX.into());
        let identity = match (mapped.file, listed) {
            (FileKey::BuildId(id), _) => ModuleIdentity::BuildId(id.to_vec()),
            (_, Some(id)) => ModuleIdentity::BuildId(id.clone()),
            (FileKey::Inode(inode), None) => {
                let key = (path.to_vec(), if path == VDSO { (mapped.start >> 32).min(1) } else { inode });
                let find =
                    || local::identity(description, self.options.written, mapped, inode).unwrap_or_default();
                self.local_identities.entry(key).or_insert_with(find).clone()
            }
        };
        let module = builder.module(Module { identity, ..Module::elf(path) });
        if self.given_to_unwinder.insert(module)
            && description.events.iter().any(|event| event.layout.has(part::STACK_USER))
            && let Some(file) = (self.options.find_binary)(&builder.trace.modules[module])
        {
            unwinder(&mut self.unwinder).add_binary(module, Arc::new(file));
        }
        module
    }

    /// Names the code that was made at run time, where its process has left a perf map.
    pub fn name_jit_frames(&self, builder: &mut Builder, description: &Description, end_ns: u64) {
        let mut frames = FxHashMap::<_, Vec<_>>::default();
        for (id, frame) in builder
            .trace
            .frames
            .iter()
            .filter(|(_, frame)| builder.trace.modules[frame.module].kind == ModuleKind::Jit)
        {
            frames.entry(frame.module).or_default().push(id);
        }
        for (&process, state) in &self.processes {
            let Some(frames) = state.jit.and_then(|module| frames.get(&module)) else { continue };
            let Some(text) =
                local::perf_map(description, self.options.written, builder.trace.processes[process].pid)
            else {
                continue;
            };
            let (mut code, mut loads) = (CodeMap::default(), Vec::new());
            frames.iter().for_each(|&frame| code.add_frame(builder, frame, end_ns));
            // The map has no times, so an address that held two functions gets no name.
            let read = perf_map::read(&mut &text[..], Time::Between(0, end_ns.saturating_add(1)), &mut loads);
            if let Err(damage) = read.and(code.load(builder, loads, u64::MAX)) {
                builder.trace.info.notice(format!("A perf map was read only in part: {damage}."), "");
            }
        }
    }

    pub fn stack(&mut self, builder: &mut Builder, sampled: &Sampled<'_>) -> StackId {
        let Sampled { time_ns, thread, event, in_kernel, pc, sample } = *sampled;
        let process = builder.trace.threads[thread].process;
        let (mut kernel_chain, mut user_chain) = (sample.kernel_chain, sample.user_chain);
        let mut is_cut = kernel_chain.len() + user_chain.len() >= event.max_frames;
        let own_address = [pc];
        let innermost = if in_kernel { &mut kernel_chain } else { &mut user_chain };
        if innermost.is_empty() && event.layout.has(part::IP) {
            (*innermost, is_cut) = (&own_address, true);
        }
        let mut user = StackId::EMPTY;
        if event.layout.has(part::STACK_USER) {
            let exec = &mut self.processes.entry(process).or_default().exec;
            user = user_stack(
                unwinder(&mut self.unwinder),
                builder,
                (time_ns, thread),
                sample,
                None,
                in_kernel,
                exec,
            );
        }
        if user == StackId::EMPTY {
            user = builder.stack(time_ns, process, user_chain, is_cut);
        }
        kernel_chain.iter().enumerate().rfold(user, |stack, (depth, &address)| {
            let kernel = self.kernel.get_or_insert_with(|| Kernel {
                text: 0,
                image: 0..0,
                modules: [kernel_module(builder, ModuleIdentity::None); 2],
            });
            let module = kernel.modules[usize::from(!kernel.image.contains(&address))];
            let address = address.wrapping_sub(kernel.text).wrapping_sub(u64::from(depth > 0));
            let frame = builder.trace.frames.intern(Frame { module, address });
            builder.trace.stacks.child(stack, frame)
        })
    }
}

/// The processes are gone, and with them the code that they made at run time.
fn unwinder(slot: &mut Option<Unwinder>) -> &mut Unwinder {
    slot.get_or_insert_with(|| Unwinder::new(|_, _, _| false))
}
