//! Writes a trace by hand, for examples and tests.

use rustc_hash::FxHashMap;
use tracesift_trace::{
    Builder, Frame, FrameId, Location, Module, ModuleKind, Sample, StackId, ThreadId, Trace,
};

const INTERVAL_NS: u64 = 1_000_000;

/// Stacks are written as `main;run@app.c:12;libc.so!read`, outermost first. A frame is
/// `[MODULE!]NAME[@FILE:LINE]`, and `|` joins a frame with the calls inlined in it. The module `kernel`
/// is the kernel, the frame `...` marks a cut stack, and a frame named `?` has no symbol.
#[derive(Default)]
pub struct Sketch {
    pub builder: Builder,
    /// When the next sample is taken.
    pub now_ns: u64,
    frames: FxHashMap<String, FrameId>,
}

impl Sketch {
    pub fn thread(&mut self, process: &str, pid: u32, tid: u32) -> ThreadId {
        let builder = &mut self.builder;
        let process =
            builder.find_process(pid).unwrap_or_else(|| builder.process_started(0, pid, None, process));
        builder.thread_started(0, process, tid)
    }

    pub fn stack(&mut self, frames: &str) -> StackId {
        let frames: Vec<FrameId> = frames.split_terminator(';').map(|frame| self.frame(frame)).collect();
        self.builder.trace.stacks.extend(StackId::EMPTY, frames)
    }

    /// Adds samples, one each millisecond.
    pub fn samples(&mut self, thread: ThreadId, frames: &str, count: usize) {
        let stack = self.stack(frames);
        for _ in 0..count {
            self.builder.trace.samples.push(Sample::cpu(self.now_ns, thread, 0, stack));
            self.now_ns += INTERVAL_NS;
        }
    }

    pub fn finish(mut self) -> Trace {
        self.builder.trace.info.sample_interval_ns = INTERVAL_NS;
        self.builder.finish(self.now_ns)
    }

    pub fn frame(&mut self, text: &str) -> FrameId {
        if let Some(frame) = self.frames.get(text).copied().or((text == "...").then_some(FrameId::TRUNCATED))
        {
            return frame;
        }
        let (module, calls) = text.split_once('!').unwrap_or(("app", text));
        let kind = if module == "kernel" { ModuleKind::LinuxKernel } else { ModuleKind::Elf };
        let module = self.builder.module(Module::new(kind, module.as_bytes()));
        let trace = &mut self.builder.trace;
        let frame = trace.frames.intern(Frame { module, address: 16 * (self.frames.len() as u64 + 1) });
        let location = |call: &str| {
            let (name, place) = call.split_once('@').unwrap_or((call, ""));
            let (file, line) = place.rsplit_once(':').unwrap_or_default();
            Location {
                function: trace.function(module, name),
                file: trace.string(file),
                line: line.parse().unwrap_or(0),
            }
        };
        let locations: Vec<Location> = calls.split('|').filter(|&call| call != "?").map(location).collect();
        trace.symbols.set(frame, locations);
        self.frames.insert(text.to_owned(), frame);
        frame
    }
}
