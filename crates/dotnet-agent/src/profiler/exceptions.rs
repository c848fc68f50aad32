//! Follows exceptions, and ends the calls that they pass through.
//!
//! The runtime's notices that it unwinds a function do not pair up: a `finally` block is reported as its
//! method, and a throw inside a filter gives notices for frames that live on. So calls are ended when a
//! handler starts, by the stack pointer of the handler's frame. The notices only serve when no managed
//! handler ever starts. Rewritten methods end their own calls.

use super::thread::Thread;
use crate::clr::FunctionId;
use crate::protocol::wire::Put;
use crate::protocol::{ExceptionStatus, event};

pub struct InFlight {
    number: u32,
    phase: Phase,
    /// How many calls were in progress when the phase began.
    depth: usize,
    /// How many are left once those reported as unwound have gone.
    depth_after_unwinding: usize,
    /// The function that is being unwound, and the one before it.
    unwinding: FunctionId,
    unwound: FunctionId,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Searching,
    Filter,
    Unwinding,
    Finally(Handler),
    Catch(Handler),
}

#[derive(Clone, Copy, PartialEq)]
struct Handler {
    function: FunctionId,
    frame: usize,
}

impl Thread {
    /// # Safety
    /// `object` is an object, and no collection can start before this returns.
    pub unsafe fn thrown(&mut self, object: usize) {
        // Native code that catches an exception often throws another in its place.
        if self
            .exceptions
            .last()
            .is_some_and(|last| last.phase == Phase::Unwinding && last.depth >= self.calls.len())
        {
            // .NET 10 does not say that it has left the last managed frame.
            self.unwind_left();
            self.unwind_to(self.reported_depth());
            self.finish(ExceptionStatus::UnmanagedCaught);
        }
        self.thrown += 1;
        self.begin_payload();
        self.capture.bytes.number(self.thrown);
        // SAFETY: the caller vouches for the object.
        unsafe { self.capture.exception(object) };
        self.stream.payload(&self.capture.bytes);
        self.stream.event(event::THROW, 0);
        let (number, depth) = (self.thrown, self.calls.len());
        self.exceptions.push(InFlight {
            number,
            phase: Phase::Searching,
            depth,
            depth_after_unwinding: depth,
            unwinding: 0,
            unwound: 0,
        });
    }

    pub fn filter_entered(&mut self) {
        self.set_phase(Phase::Filter);
    }

    pub fn filter_left(&mut self) {
        let Some(owner) = self.exceptions.iter().rposition(|exception| exception.phase == Phase::Filter)
        else {
            return;
        };
        self.unwind_to(self.exceptions[owner].depth);
        while self.exceptions.len() > owner + 1 {
            self.finish(ExceptionStatus::UnhandledInFilter);
        }
        self.set_phase(Phase::Searching);
    }

    pub fn unwind_entered(&mut self, function: FunctionId) {
        if let Some(last) = self.exceptions.last_mut() {
            last.unwinding = function;
            if last.phase == Phase::Searching {
                last.phase = Phase::Unwinding;
            }
        }
    }

    pub fn unwind_left(&mut self) {
        let Some(last) = self.exceptions.last_mut() else { return };
        let function = std::mem::take(&mut last.unwinding);
        last.unwound = function;
        let top = last.depth_after_unwinding.checked_sub(1).and_then(|index| self.calls.get(index));
        if top.is_some_and(|call| call.method.function == function) {
            last.depth_after_unwinding -= 1;
        }
    }

    pub fn finally_entered(&mut self, function: FunctionId) {
        let frame = self.reach_handler();
        self.set_phase(Phase::Finally(Handler { function, frame }));
    }

    pub fn finally_left(&mut self) {
        if let Some(owner) = self.exceptions.iter().rposition(|it| matches!(it.phase, Phase::Finally(_))) {
            while self.exceptions.len() > owner + 1 {
                self.finish(ExceptionStatus::UnmanagedCaught);
            }
            self.set_phase(Phase::Unwinding);
        }
    }

    pub fn catch_entered(&mut self, function: FunctionId) {
        let frame = self.reach_handler();
        self.set_phase(Phase::Catch(Handler { function, frame }));
        if let Some(last) = self.exceptions.last() {
            self.report(last.number, ExceptionStatus::Caught);
        }
    }

    pub fn catch_left(&mut self) {
        self.exceptions.pop_if(|last| matches!(last.phase, Phase::Catch(_)));
    }

    /// Closes the exceptions that began in calls which are ending, where only native code can have caught them.
    pub fn end_exceptions_above(&mut self, depth: usize) {
        while self.exceptions.last().is_some_and(|last| last.depth > depth) {
            self.finish(ExceptionStatus::UnmanagedCaught);
        }
    }

    /// Ends the calls and the handlers that the newest exception has left. Gives its handler's frame.
    fn reach_handler(&mut self) -> usize {
        let frame = self.agent.info.clause_frame();
        if self.agent.rewriter().is_none() {
            self.unwind_to(frame.map_or(self.reported_depth(), |frame| self.depth_at(frame + 1)));
        }
        let frame = frame.unwrap_or(0);
        while let [.., outer, newest] = &self.exceptions[..]
            && let Phase::Finally(running) | Phase::Catch(running) = outer.phase
            // .NET 8 gives the method's frame also for a handler inside the running one.
            && (outer.depth > self.calls.len() || running.frame < frame || (running.frame == frame && newest.unwound == running.function))
        {
            let outer = self.exceptions.remove(self.exceptions.len() - 2);
            self.report(outer.number, ExceptionStatus::Superseded);
        }
        frame
    }

    fn reported_depth(&self) -> usize {
        self.exceptions.last().map_or(self.calls.len(), |last| last.depth_after_unwinding)
    }

    fn set_phase(&mut self, phase: Phase) {
        if let Some(last) = self.exceptions.last_mut() {
            (last.phase, last.depth, last.depth_after_unwinding) =
                (phase, self.calls.len(), self.calls.len());
        }
    }

    /// Forgets the newest exception. One whose handler was running was replaced, whatever ended the other.
    fn finish(&mut self, status: ExceptionStatus) {
        if let Some(last) = self.exceptions.pop() {
            let replaced = matches!(last.phase, Phase::Finally(_) | Phase::Catch(_));
            self.report(last.number, if replaced { ExceptionStatus::Superseded } else { status });
        }
    }

    fn report(&mut self, number: u32, status: ExceptionStatus) {
        self.begin_payload();
        self.capture.bytes.number(number);
        self.stream.payload(&self.capture.bytes);
        self.stream.event(event::EXCEPTION_STATUS, status as u32);
    }
}
