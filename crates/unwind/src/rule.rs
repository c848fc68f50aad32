//! How to get from one frame to its caller's.

use gimli::{Encoding, EndianSlice, EvaluationResult, Format, LittleEndian, Value};

use crate::Architecture;
use crate::capture::{Memory, REGISTER_COUNT, Registers};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    /// The thread starts here.
    Entry,
    /// From an unwind table.
    Table(Step),
    /// Read from the instructions.
    Inferred(Step),
    /// The end of glibc's `clone`, which has no table because parent and child both run it.
    CloneReturn,
    /// Only the frame pointer can lead on.
    Unknown,
}

/// One row of an unwind table. The CFA is the caller's stack pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub cfa: Source,
    /// Where the caller's registers are. Those not listed are unchanged.
    pub saved: Box<[(u8, Source)]>,
    pub return_address: u8,
    /// The caller was interrupted by a signal, so its address is no return address.
    pub signal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    AtCfaPlus(i64),
    CfaPlus(i64),
    RegisterPlus(u8, i64),
    AtExpression(Box<[u8]>),
    Expression(Box<[u8]>),
    Undefined,
}

impl Step {
    /// A frame that has pushed `pushed` bytes below its return address, and changed no saved register.
    pub(crate) fn above_stack_pointer(architecture: Architecture, pushed: u8) -> Self {
        let (word, return_address) = (i64::from(architecture.word_bytes()), architecture.return_address());
        Self {
            cfa: Source::RegisterPlus(architecture.stack_pointer(), i64::from(pushed) + word),
            saved: [(return_address, Source::AtCfaPlus(-word))].into(),
            return_address,
            signal: false,
        }
    }

    /// Where the caller's frame pointer is saved right below the return address, from the CFA.
    pub(crate) fn frame_record(&self, architecture: Architecture) -> Option<i64> {
        let slot = |wanted| match self.saved.iter().find(|(register, _)| *register == wanted) {
            Some(&(_, Source::AtCfaPlus(offset))) => Some(offset),
            _ => None,
        };
        let word = i64::from(architecture.word_bytes());
        slot(architecture.frame_pointer()).filter(|record| slot(self.return_address) == Some(record + word))
    }

    /// Whether the frame pointer points at this frame's record of the caller's one and the return address.
    pub(crate) fn keeps_frame_record(&self, architecture: Architecture) -> bool {
        // On aarch64 the CFA may stay relative to the stack pointer although a record is kept.
        self.frame_record(architecture).is_some_and(|record| {
            architecture == Architecture::Aarch64
                || self.cfa == Source::RegisterPlus(architecture.frame_pointer(), -record)
        })
    }

    /// Turns the registers into the caller's. They are left alone if its address cannot be had.
    #[inline]
    pub(crate) fn apply(&self, registers: &mut Registers, memory: &mut Memory) -> Option<()> {
        let architecture = registers.architecture;
        let stack_pointer = registers.get(architecture.stack_pointer());
        let cfa = self.cfa.value(None, registers, memory)?;
        if !self.signal && stack_pointer.is_some_and(|stack_pointer| cfa < stack_pointer) {
            return None;
        }
        let mut return_address = registers.get(self.return_address);
        let mut values = [None; REGISTER_COUNT];
        for (value, (register, source)) in values.iter_mut().zip(&self.saved) {
            *value = match (source, stack_pointer) {
                // An epilogue has popped it already, which tables do not trouble to say.
                (Source::AtCfaPlus(offset), Some(top)) if cfa.wrapping_add_signed(*offset) < top => {
                    registers.get(*register)
                }
                _ => source.value(Some(cfa), registers, memory),
            };
            if *register == self.return_address {
                return_address = *value;
            }
        }
        registers.pc = architecture.code_address(return_address?);
        registers.set(architecture.stack_pointer(), cfa);
        for (value, &(register, _)) in values.into_iter().zip(&self.saved) {
            match value {
                Some(value) => registers.set(register, value),
                None => registers.forget(register),
            }
        }
        // Or a caller that does not save it would seem to return to itself.
        registers.forget(self.return_address);
        Some(())
    }
}

impl Source {
    #[inline]
    fn value(&self, cfa: Option<u64>, registers: &Registers, memory: &mut Memory) -> Option<u64> {
        match self {
            Self::AtCfaPlus(offset) => memory.word(cfa?.wrapping_add_signed(*offset)),
            Self::CfaPlus(offset) => Some(cfa?.wrapping_add_signed(*offset)),
            Self::RegisterPlus(register, offset) => {
                Some(registers.get(*register)?.wrapping_add_signed(*offset))
            }
            Self::AtExpression(code) => evaluate(code, cfa, registers, memory).and_then(|at| memory.word(at)),
            Self::Expression(code) => evaluate(code, cfa, registers, memory),
            Self::Undefined => None,
        }
    }
}

#[cold]
fn evaluate(code: &[u8], cfa: Option<u64>, registers: &Registers, memory: &mut Memory) -> Option<u64> {
    let architecture = registers.architecture;
    let encoding = Encoding { address_size: architecture.word_bytes(), format: Format::Dwarf32, version: 4 };
    let mut evaluation = gimli::Expression(EndianSlice::new(code, LittleEndian)).evaluation(encoding);
    evaluation.set_max_iterations(256);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
            EvaluationResult::RequiresMemory { address, size, .. } if size == encoding.address_size => {
                evaluation.resume_with_memory(Value::Generic(memory.word(address)?))
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                // On x86 that column doubles as the instruction pointer, which the rules of PLT stubs read.
                let is_pc = architecture != Architecture::Aarch64
                    && register.0 == u16::from(architecture.return_address());
                let value = if is_pc { registers.pc } else { registers.get(register.0.try_into().ok()?)? };
                evaluation.resume_with_register(Value::Generic(value))
            }
            _ => return None,
        };
    }
}
