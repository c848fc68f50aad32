//! The calls in progress on one thread.
//!
//! The runtime does not report the end of every call, so this keeps a shadow stack. Each entry holds its
//! caller's stack pointer, which falls with depth: an entry at or below a newer frame's is dead.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::exceptions::InFlight;
use super::methods::Traced;
use super::stream::Stream;
use super::{AGENT, Agent};
use crate::clr::lock;
use crate::protocol::{MethodKind, Outcome, event, tag};
use crate::values::{Capture, Frame, Plan, Shape, Slot, TypedAddress};

pub struct Thread {
    pub agent: &'static Agent,
    pub stream: Stream,
    pub calls: Vec<Call>,
    pub exceptions: Vec<InFlight>,
    pub thrown: u32,
    pub capture: Capture,
    pub value_depth: u32,
    /// Where rewritten code has said that the next event's values are.
    pub offered: Vec<TypedAddress>,
    unloads: u32,
    /// The `ref` and `out` arguments of the calls in progress.
    references: Vec<Reference>,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub caller_sp: usize,
    pub method: &'static Traced,
}

struct Reference {
    depth: usize,
    target: usize,
    suspensions: u32,
}

/// Tells where a call's values are.
pub trait Locate {
    fn argument(&mut self, plan: &Plan, index: usize, pair: &mut [u64; 2]) -> Option<usize>;
    fn result(&mut self, slot: &Slot, pair: &mut [u64; 2]) -> Option<usize>;
}

impl Locate for Frame<'_> {
    #[inline]
    fn argument(&mut self, plan: &Plan, index: usize, pair: &mut [u64; 2]) -> Option<usize> {
        Some(plan.arguments[index].place?.address(*self, pair))
    }

    #[inline]
    fn result(&mut self, slot: &Slot, pair: &mut [u64; 2]) -> Option<usize> {
        Some(slot.place?.address(*self, pair))
    }
}

struct EndOfThread;

thread_local! {
    // Apart from the destructor, so that reaching it takes no check of whether that has run.
    static CURRENT: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
    static END: EndOfThread = const { EndOfThread };
}

impl Drop for EndOfThread {
    fn drop(&mut self) {
        // SAFETY: `create` made the pointer before it registered this destructor, and no hook is running.
        let mut thread = unsafe { Box::from_raw(CURRENT.replace(std::ptr::null_mut())) };
        if thread.agent.channel.switch.recording.load(Relaxed) == thread.stream.recording() {
            thread.stream.end();
        }
        thread.stream.close();
    }
}

impl Thread {
    /// Runs `work` on the calling thread's state, if a recording is running.
    #[inline(always)]
    pub fn with(work: impl FnOnce(&mut Self)) {
        let Some(agent) = AGENT.get() else { return };
        let recording = agent.channel.switch.recording.load(Relaxed);
        if recording == 0 {
            return;
        }
        let current = CURRENT.get();
        // SAFETY: only this thread uses the pointer, and `work` runs no managed code that could come back here.
        let thread = unsafe { &mut *if current.is_null() { Self::create(agent) } else { current } };
        if thread.stream.recording() != recording {
            thread.restart(recording);
        }
        work(thread);
    }

    #[cold]
    fn create(agent: &'static Agent) -> *mut Self {
        let id = agent.info.current_thread();
        // An attached agent has missed the naming, but the runtime passes the start of a name to Linux.
        let missed_name =
            (cfg!(unix) && agent.rewriter().is_some() && !id.is_some_and(|id| agent.threads.is_numbered(id)))
                .then(|| std::fs::read("/proc/thread-self/comm").ok());
        let number = agent.threads.number(id);
        if let Some(Some(name)) = missed_name {
            agent.channel.name_thread(number, String::from_utf8_lossy(&name).trim_end().into());
        }
        CURRENT.set(Box::into_raw(Box::new(Self {
            agent,
            stream: Stream::new(agent.channel, number),
            calls: Vec::new(),
            exceptions: Vec::new(),
            thrown: 0,
            capture: Capture::new(&agent.types, false),
            value_depth: 0,
            offered: Vec::new(),
            unloads: 0,
            references: Vec::new(),
        })));
        let _ = END.try_with(|_| ());
        CURRENT.get()
    }

    #[cold]
    fn restart(&mut self, recording: u32) {
        self.stream.restart(recording);
        self.calls.clear();
        self.exceptions.clear();
        self.references.clear();
        self.offered.clear();
        let settings = lock(&self.agent.settings);
        (self.value_depth, self.capture.follow_pointers) = (settings.value_depth, settings.follow_pointers);
    }

    #[inline(always)]
    pub fn enter(&mut self, call: Call, values: impl Locate) {
        if self.calls.last().is_some_and(|top| top.caller_sp <= call.caller_sp) {
            self.drop_dead_calls(call.caller_sp + 1);
        }
        if self.value_depth > 0 {
            self.arguments(call.method, values);
        }
        self.push(call);
    }

    #[inline(always)]
    pub fn push(&mut self, call: Call) {
        self.calls.push(call);
        self.stream.event(event::ENTER, call.method.id);
    }

    #[inline(always)]
    pub fn leave(&mut self, call: Call, outcome: Outcome, values: impl Locate) {
        let is_top = |calls: &[Call]| calls.last().is_some_and(|top| top.caller_sp == call.caller_sp);
        if !is_top(&self.calls) || !self.exceptions.is_empty() {
            self.prepare_to_leave(call.caller_sp);
            // Otherwise it was entered before the recording began.
            if !is_top(&self.calls) {
                return;
            }
        }
        if self.value_depth > 0 && outcome == Outcome::Returned {
            self.result(call.method, values);
        }
        self.pop(outcome);
    }

    #[inline(always)]
    pub fn pop(&mut self, outcome: Outcome) {
        self.calls.pop();
        self.stream.event(event::LEAVE, outcome as u32);
    }

    pub fn unwind_to(&mut self, depth: usize) {
        while self.calls.len() > depth {
            self.pop(Outcome::Unwound);
        }
    }

    /// How many calls are left without those whose caller's stack pointer is below `sp`.
    pub fn depth_at(&self, sp: usize) -> usize {
        self.calls.iter().rposition(|call| call.caller_sp >= sp).map_or(0, |index| index + 1)
    }

    /// Ends calls that an exception left without the runtime saying so.
    #[cold]
    fn drop_dead_calls(&mut self, sp: usize) {
        // A transition has only the stack pointer of its callback, which may lie below its callees'.
        let is_live = |call: &Call| call.caller_sp >= sp || call.method.kind != MethodKind::Managed;
        let depth = self.calls.iter().rposition(is_live).map_or(0, |index| index + 1);
        if depth < self.calls.len() {
            self.end_exceptions_above(depth);
            self.unwind_to(depth);
        }
    }

    #[cold]
    fn prepare_to_leave(&mut self, caller_sp: usize) {
        self.end_exceptions_above(self.depth_at(caller_sp + 1));
        self.unwind_to(self.depth_at(caller_sp));
    }

    /// Empties the capture's buffer for the next payload.
    #[inline]
    pub fn begin_payload(&mut self) {
        self.capture.bytes.clear();
        let unloads = self.agent.unloads.load(Relaxed);
        if self.unloads != unloads {
            self.unloads = unloads;
            self.capture.forget_classes();
        }
    }

    #[inline]
    fn plan(&self, method: &'static Traced) -> Option<&'static Plan> {
        method.plan.get_or_init(|| Plan::new(method.function, &mut lock(&self.agent.types))).as_ref()
    }

    #[inline(never)]
    fn arguments(&mut self, method: &'static Traced, mut values: impl Locate) {
        let Some(plan) = self.plan(method) else { return };
        self.begin_payload();
        let depth = self.calls.len();
        while self.references.pop_if(|reference| reference.depth >= depth).is_some() {}
        let mut pair = [0; 2];
        for (index, slot) in plan.arguments.iter().enumerate() {
            let address = values.argument(plan, index, &mut pair);
            if let Shape::ByReference(_) = slot.shape {
                // SAFETY: the argument is a pointer.
                let target = address.map_or(0, |address| unsafe { *(address as *const usize) });
                self.references.push(Reference {
                    depth,
                    target,
                    suspensions: self.agent.suspensions.load(Relaxed),
                });
            }
            if slot.is_out {
                self.capture.bytes.push(tag::UNSET);
            } else {
                self.value(&slot.shape, address);
            }
        }
        self.stream.payload(&self.capture.bytes);
    }

    #[inline(never)]
    fn result(&mut self, method: &'static Traced, mut values: impl Locate) {
        let Some(plan) = self.plan(method) else { return };
        self.begin_payload();
        let mut pair = [0; 2];
        match &plan.result.shape {
            Shape::Void => self.capture.bytes.push(tag::VOID),
            shape => self.value(shape, values.result(&plan.result, &mut pair)),
        }
        if plan.has_references {
            self.changed_arguments(plan);
        }
        self.stream.payload(&self.capture.bytes);
    }

    fn changed_arguments(&mut self, plan: &Plan) {
        let depth = self.calls.len() - 1;
        let mut next = self.references.partition_point(|reference| reference.depth < depth);
        for slot in &plan.arguments {
            if !matches!(slot.shape, Shape::ByReference(_)) {
                self.capture.bytes.push(tag::UNSET);
                continue;
            }
            let suspensions = self.agent.suspensions.load(Relaxed);
            let target = self.references.get(next).filter(|reference| {
                slot.place.is_some()
                    && (reference.suspensions == suspensions || self.capture.is_on_stack(reference.target, 1))
            });
            let target = target.map(|reference| reference.target);
            self.value(&slot.shape, target.as_ref().map(|target| std::ptr::from_ref(target) as usize));
            next += 1;
        }
    }

    #[inline]
    pub fn value(&mut self, shape: &Shape, address: Option<usize>) {
        match address {
            // SAFETY: the plan or the runtime puts the value there, and a hook holds up collections.
            Some(address) => unsafe { self.capture.value(shape, address, self.value_depth) },
            None => self.capture.bytes.push(tag::UNREADABLE),
        }
    }
}
