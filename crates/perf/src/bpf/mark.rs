//! Tells a target from other threads, inside the kernel.
//!
//! The events that targets inherit carry a number in a field that is otherwise unused. So a thread is a
//! target exactly while one of its events has that number, with no list of ids to keep up to date.

use super::assembler::Condition::{Equal, Unequal};
use super::assembler::Operation::{Add, Subtract};
use super::assembler::Register::{self, R0, R1, R2, R3, R6, R7, R8, R10};
use super::assembler::{Assembler, Helper};
use super::btf::Types;
use super::piece::SPARE;

/// A thread with more events of other tools than this passes, and is left to the recorder's own filter.
const MOST_EVENTS: i32 = 32;

pub struct Mark {
    value: i32,
    task_context: i16,
    context_events: i16,
    /// From an event's place in its list to its `sig_data`.
    entry_to_mark: i16,
}

impl Mark {
    /// `unique` differs between recordings. `None` before Linux 6.2, where a thread has several lists.
    pub fn new(types: &Types, unique: u64) -> Option<Self> {
        types.offset("perf_event_pmu_context", &[])?;
        Some(Self {
            value: unique as i32 & i32::MAX | 1 << 30,
            task_context: types.offset("task_struct", &["perf_event_ctxp"])?,
            context_events: types.offset("perf_event_context", &["event_list"])?,
            entry_to_mark: types.offset("perf_event", &["attr", "sig_data"])?
                - types.offset("perf_event", &["event_entry"])?,
        })
    }

    pub fn value(&self) -> u64 {
        self.value as u64
    }

    /// Jumps to `foreign` unless the running thread is a target. It uses R6 to R8.
    pub fn check(&self, code: &mut Assembler, foreign: &'static str) {
        code.call(Helper::CurrentTaskAddress);
        read(code, R7, R0, self.task_context).jump_if(R7, Equal, 0, foreign);
        code.op(Add, R7, i32::from(self.context_events)).set(R8, R7).set(R6, MOST_EVENTS);
        read(code.label("next_event"), R8, R8, 0).jump_if(R8, Equal, R7, foreign);
        read(code, R1, R8, self.entry_to_mark).jump_if(R1, Equal, self.value, "target");
        code.op(Subtract, R6, 1).jump_if(R6, Unequal, 0, "next_event").label("target");
    }
}

fn read(code: &mut Assembler, destination: Register, base: Register, offset: i16) -> &mut Assembler {
    code.set_sum(R3, base, offset).set_sum(R1, R10, SPARE).set(R2, 8).call(Helper::ProbeReadKernel);
    code.load(destination, R10, SPARE)
}
