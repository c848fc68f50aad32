//! What rewritten code calls.
//!
//! Every entry is followed by a return or an unwind, so no stack pointer is needed to pair them. With
//! values, the code offers the address of each just before.

use crate::profiler::methods::Traced;
use crate::profiler::thread::{Call, Thread};
use crate::protocol::{Outcome, tag};
use crate::values::{Plan, Shape, Slot, TypedAddress};

pub const VALUE: extern "C" fn(usize) = value;
pub const TYPED_VALUE: extern "C" fn(TypedAddress) = typed_value;
pub const ENTER_RETURN_UNWIND: [extern "C" fn(&'static Traced); 3] = [enter, leave, unwind];

extern "C" fn value(address: usize) {
    typed_value(TypedAddress { address, class: 0 });
}

extern "C" fn typed_value(value: TypedAddress) {
    Thread::with(|thread| thread.offered.push(value));
}

extern "C" fn enter(method: &'static Traced) {
    Thread::with(|thread| {
        thread.with_offered(method, Thread::offered_arguments);
        thread.push(Call { caller_sp: 0, method });
    });
}

extern "C" fn leave(method: &'static Traced) {
    Thread::with(|thread| {
        if !thread.is_innermost(method) {
            return thread.offered.clear();
        }
        thread.end_exceptions_above(thread.calls.len() - 1);
        thread.with_offered(method, Thread::offered_results);
        thread.pop(Outcome::Returned);
    });
}

extern "C" fn unwind(method: &'static Traced) {
    Thread::with(|thread| {
        if thread.is_innermost(method) {
            thread.pop(Outcome::Unwound);
        }
    });
}

impl Thread {
    /// False for a call that began before the recording.
    #[inline(always)]
    fn is_innermost(&self, method: &'static Traced) -> bool {
        self.calls.last().is_some_and(|top| std::ptr::eq(top.method, method))
    }

    #[inline(always)]
    fn with_offered(&mut self, method: &'static Traced, write: fn(&mut Self, &Plan)) {
        if self.value_depth > 0
            && let Some(Some(plan)) = method.plan.get()
        {
            self.begin_payload();
            write(self, plan);
            self.stream.payload(&self.capture.bytes);
        }
        self.offered.clear();
    }

    fn offered_arguments(&mut self, plan: &Plan) {
        self.expect_offers(plan.arguments.len());
        for (index, slot) in plan.arguments.iter().enumerate() {
            if slot.is_out { self.capture.bytes.push(tag::UNSET) } else { self.offered_value(slot, index) }
        }
    }

    fn offered_results(&mut self, plan: &Plan) {
        let is_reference = |slot: &Slot| matches!(slot.shape, Shape::ByReference(_));
        let mut next = usize::from(plan.result.shape != Shape::Void);
        self.expect_offers(next + plan.arguments.iter().filter(|slot| is_reference(slot)).count());
        if next == 0 {
            self.capture.bytes.push(tag::VOID)
        } else {
            self.offered_value(&plan.result, 0)
        }
        for slot in plan.arguments.iter().filter(|_| plan.has_references) {
            if is_reference(slot) {
                self.offered_value(slot, next)
            } else {
                self.capture.bytes.push(tag::UNSET)
            }
            next += usize::from(is_reference(slot));
        }
    }

    /// The recording can begin between two offers, and then it is not known which are which.
    fn expect_offers(&mut self, count: usize) {
        if self.offered.len() != count {
            self.offered.clear();
        }
    }

    fn offered_value(&mut self, slot: &Slot, index: usize) {
        match self.offered.get(index).copied().filter(|it| it.address != 0) {
            Some(TypedAddress { address, class }) if class != 0 => {
                let shape = slot.shape.with_leaf(self.capture.shape_of(class));
                self.value(&shape, Some(address));
            }
            other => self.value(&slot.shape, other.map(|it| it.address)),
        }
    }
}
