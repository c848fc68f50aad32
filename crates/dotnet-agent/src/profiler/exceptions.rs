//! Follows exceptions, and ends the calls that they pass through.
//!
//! The runtime's notices that it unwinds a function do not pair up: a `finally` block is reported as its
//! method, and a throw inside a filter gives notices for frames that live on. So calls are ended when a
//! handler starts, by the stack pointer of the handler's frame. The notices only serve when no managed
//! handler ever starts.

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
    unwinding: FunctionId,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Searching,
    Filter,
    Unwinding,
    Finally { frame: usize },
    Catch { frame: usize },
}

impl Thread {
    /// # Safety
    /// `object` is an object, and no collection can start before this returns.
    pub unsafe fn thrown(&mut self, object: usize) {
        // Native code that catches an exception often throws another in its place.
        if let Some(last) = self.exceptions.last()
            && last.phase == Phase::Unwinding
            && last.depth >= self.calls.len()
        {
            self.unwind_to(last.depth_after_unwinding);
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
        let top = last.depth_after_unwinding.checked_sub(1).and_then(|index| self.calls.get(index));
        if top.is_some_and(|call| call.method.function == function) {
            last.depth_after_unwinding -= 1;
        }
    }

    pub fn finally_entered(&mut self) {
        let frame = self.reach_handler();
        self.set_phase(Phase::Finally { frame });
    }

    pub fn finally_left(&mut self) {
        if let Some(owner) = self.exceptions.iter().rposition(|it| matches!(it.phase, Phase::Finally { .. }))
        {
            while self.exceptions.len() > owner + 1 {
                self.finish(ExceptionStatus::UnmanagedCaught);
            }
            self.set_phase(Phase::Unwinding);
        }
    }

    pub fn catch_entered(&mut self) {
        let frame = self.reach_handler();
        self.set_phase(Phase::Catch { frame });
        if let Some(last) = self.exceptions.last() {
            self.report(last.number, ExceptionStatus::Caught);
        }
    }

    pub fn catch_left(&mut self) {
        self.exceptions.pop_if(|last| matches!(last.phase, Phase::Catch { .. }));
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
        let reported = self.exceptions.last().map_or(self.calls.len(), |last| last.depth_after_unwinding);
        self.unwind_to(frame.map_or(reported, |frame| self.depth_at(frame + 1)));
        let frame = frame.unwrap_or(0);
        while let [.., outer, _] = &self.exceptions[..] {
            let status = match outer.phase {
                Phase::Finally { frame: owner } | Phase::Catch { frame: owner } if owner <= frame => {
                    ExceptionStatus::Superseded
                }
                _ => break,
            };
            let outer = self.exceptions.remove(self.exceptions.len() - 2);
            self.report(outer.number, status);
        }
        frame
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
            let replaced = matches!(last.phase, Phase::Finally { .. } | Phase::Catch { .. });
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
