//! Sums calls into weighted samples, so that all that reads a profile works on exact times and counts.
//!
//! This is done on opening a trace. A real program has a new stack every few calls, so the sums would
//! take more room in the file than the calls do.

use rustc_hash::FxHashMap;
use tracesift_trace::{
    Frame, FrameId, Location, Metric, MetricId, MetricKind, Module, ModuleId, ModuleKind, Sample, StackId,
    StringId, SymbolStatus, ThreadId, Trace,
};

use crate::{Calls, Damaged, Method, MethodKind, Step, ThreadCalls, has_calls};

const SLICES: u64 = 2000;
const SHORTEST_SLICE_NS: u64 = 100_000;

/// Adds samples under the weights `time` (nanoseconds) and `calls`, if the trace holds calls.
pub fn add_profile(trace: &mut Trace) -> Result<(), Damaged> {
    let time = Metric::new("time", MetricKind::Nanoseconds);
    if !has_calls(trace) || trace.metrics.rows().contains(&time) {
        return Ok(());
    }
    let calls = Calls::new(trace)?;
    let end_ns = calls.threads.iter().map(|thread| thread.time_ns().end).max().unwrap_or(0);
    let mut sums = Sums {
        metrics: [time, Metric::new("calls", MetricKind::Count)].map(|metric| trace.metrics.intern(metric)),
        trace,
        thread: ThreadId(0),
        slice_ns: (end_ns / SLICES).max(SHORTEST_SLICE_NS),
        slice_start_ns: 0,
        now_ns: 0,
        weights: Vec::new(),
        touched: Vec::new(),
    };
    let (mut modules, mut frames_of_process) = (FxHashMap::default(), FxHashMap::default());
    for thread in &calls.threads {
        let methods = thread.names.methods.iter().chain([thread.names.method(u32::MAX)]);
        let frames: &Vec<_> = (frames_of_process.entry(thread.process))
            .or_insert_with(|| methods.map(|method| frame(sums.trace, &mut modules, method)).collect());
        sums.add_thread(thread, frames)?;
    }
    trace.settle();
    Ok(())
}

fn frame<'a>(
    trace: &mut Trace,
    modules: &mut FxHashMap<&'a str, ModuleId>,
    method: &'a Method,
) -> (FrameId, bool) {
    let module = *modules.entry(&method.module_path).or_insert_with(|| {
        let module = Module::new(ModuleKind::Jit, method.module_path.as_bytes());
        trace.modules.push(Module { symbols: SymbolStatus::Names, ..module })
    });
    let function = trace.function(module, &method.full_name());
    let frame = trace.frames.intern(Frame { module, address: function.0.into() });
    trace.symbols.set(frame, [Location { function, file: StringId::EMPTY, line: 0 }]);
    (frame, method.kind != MethodKind::Body)
}

struct Sums<'a> {
    trace: &'a mut Trace,
    metrics: [MetricId; 2],
    thread: ThreadId,
    slice_ns: u64,
    slice_start_ns: u64,
    /// Up to here, the thread's time is accounted for.
    now_ns: u64,
    /// Each stack's time and calls in the current slice.
    weights: Vec<[u64; 2]>,
    touched: Vec<StackId>,
}

impl Sums<'_> {
    /// `frames` has each method's frame, and whether entering it counts as a call.
    fn add_thread(&mut self, thread: &ThreadCalls, frames: &[(FrameId, bool)]) -> Result<(), Damaged> {
        let end_ns = thread.time_ns().end;
        (self.thread, self.now_ns, self.slice_start_ns) = (thread.id, 0, 0);
        let mut running: Vec<(StackId, u64)> = Vec::new();
        let mut latest = (StackId::EMPTY, FrameId::TRUNCATED, StackId::EMPTY);
        thread.walk_without_values(0..u64::MAX, |call, _| {
            while running.len() > call.depth as usize
                && let Some((stack, end_ns)) = running.pop()
            {
                self.spend(stack, end_ns);
            }
            let caller = running.last().map_or(StackId::EMPTY, |caller| caller.0);
            self.spend(caller, call.start_ns.min(end_ns));
            let (frame, is_call) = frames[(call.method as usize).min(frames.len() - 1)];
            if (latest.0, latest.1) != (caller, frame) {
                latest = (caller, frame, self.trace.stacks.child(caller, frame));
            }
            self.add(latest.2, [0, is_call.into()]);
            running.push((latest.2, call.end_ns.min(end_ns)));
            Step::Into
        })?;
        running.into_iter().rev().for_each(|(stack, end_ns)| self.spend(stack, end_ns));
        self.end_slice();
        Ok(())
    }

    /// Gives the time up to `until_ns` to a stack.
    #[inline(always)]
    fn spend(&mut self, stack: StackId, until_ns: u64) {
        while until_ns > self.now_ns {
            let slice_end_ns = self.slice_start_ns.saturating_add(self.slice_ns);
            let end_ns = if stack == StackId::EMPTY { until_ns } else { until_ns.min(slice_end_ns) };
            if stack != StackId::EMPTY {
                self.add(stack, [end_ns - self.now_ns, 0]);
            }
            self.now_ns = end_ns;
            if end_ns >= slice_end_ns {
                self.end_slice();
                self.slice_start_ns = end_ns - end_ns % self.slice_ns;
            }
        }
    }

    #[inline]
    fn add(&mut self, stack: StackId, weights: [u64; 2]) {
        let index = stack.0 as usize;
        if index >= self.weights.len() {
            self.weights.resize(index + 1, [0; 2]);
        }
        let sums = &mut self.weights[index];
        if *sums == [0; 2] {
            self.touched.push(stack);
        }
        *sums = [sums[0] + weights[0], sums[1] + weights[1]];
    }

    fn end_slice(&mut self) {
        for stack in self.touched.drain(..) {
            for (metric, weight) in
                self.metrics.into_iter().zip(std::mem::take(&mut self.weights[stack.0 as usize]))
            {
                let sample = Sample { metric, ..Sample::cpu(self.slice_start_ns, self.thread, 0, stack) };
                self.trace.add_weighted(sample, weight);
            }
        }
    }
}
