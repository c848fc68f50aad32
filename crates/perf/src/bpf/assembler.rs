//! Just enough of BPF's instruction set (RFC 9669) to write the programs without a compiler.

use std::os::fd::{AsRawFd, BorrowedFd};

#[derive(Clone, Copy)]
pub enum Register {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    R6,
    R7,
    R8,
    R9,
    /// The frame pointer.
    R10,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Number(i32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i32> for Operand {
    fn from(number: i32) -> Self {
        Self::Number(number)
    }
}

#[derive(Clone, Copy)]
pub enum Operation {
    Add = 0x07,
    Subtract = 0x17,
    And = 0x57,
    Xor = 0xa7,
    Move = 0xb7,
    /// Clears the upper half.
    Move32 = 0xb4,
}

/// Comparisons are unsigned.
#[derive(Clone, Copy)]
pub enum Condition {
    Equal = 0x15,
    Above = 0x25,
    AtLeast = 0x35,
    Unequal = 0x55,
    AtMost = 0xb5,
}

#[derive(Clone, Copy)]
pub enum Helper {
    MapLookup = 1,
    PerfEventOutput = 25,
    CurrentTaskAddress = 35,
    ProbeReadUser = 112,
    ProbeReadKernel = 113,
    ProbeReadUserText = 114,
    CurrentTask = 158,
    TaskRegisters = 175,
    Loop = 181,
}

#[derive(Default)]
pub struct Assembler {
    code: Vec<u64>,
    labels: Vec<(&'static str, usize)>,
    /// An instruction, the bit at which it takes the distance to a label, and that label.
    references: Vec<(usize, u32, &'static str)>,
}

impl Assembler {
    fn emit(&mut self, opcode: u8, destination: u8, source: u8, offset: i16, number: i32) -> &mut Self {
        let fields =
            u64::from(opcode) | u64::from(destination | source << 4) << 8 | u64::from(offset as u16) << 16;
        self.code.push(fields | u64::from(number as u32) << 32);
        self
    }

    fn with_operand(&mut self, opcode: u8, destination: Register, operand: Operand) -> &mut Self {
        match operand {
            Operand::Register(source) => self.emit(opcode | 0x08, destination as u8, source as u8, 0, 0),
            Operand::Number(number) => self.emit(opcode, destination as u8, 0, 0, number),
        }
    }

    pub fn op(
        &mut self,
        operation: Operation,
        destination: Register,
        operand: impl Into<Operand>,
    ) -> &mut Self {
        self.with_operand(operation as u8, destination, operand.into())
    }

    pub fn set(&mut self, destination: Register, operand: impl Into<Operand>) -> &mut Self {
        self.op(Operation::Move, destination, operand)
    }

    pub fn set_sum(&mut self, destination: Register, base: Register, offset: i16) -> &mut Self {
        self.set(destination, base).op(Operation::Add, destination, i32::from(offset))
    }

    pub fn load(&mut self, destination: Register, base: Register, offset: i16) -> &mut Self {
        self.emit(0x79, destination as u8, base as u8, offset, 0)
    }

    pub fn store(&mut self, base: Register, offset: i16, source: Register) -> &mut Self {
        self.emit(0x7b, base as u8, source as u8, offset, 0)
    }

    pub fn store32(&mut self, base: Register, offset: i16, source: Register) -> &mut Self {
        self.emit(0x63, base as u8, source as u8, offset, 0)
    }

    pub fn set_map(&mut self, destination: Register, map: BorrowedFd) -> &mut Self {
        self.emit(0x18, destination as u8, 1, 0, map.as_raw_fd()).emit(0, 0, 0, 0, 0)
    }

    pub fn set_function(&mut self, destination: Register, label: &'static str) -> &mut Self {
        self.references.push((self.code.len(), 32, label));
        self.emit(0x18, destination as u8, 4, 0, 0).emit(0, 0, 0, 0, 0)
    }

    pub fn jump_if(
        &mut self,
        left: Register,
        condition: Condition,
        right: impl Into<Operand>,
        label: &'static str,
    ) -> &mut Self {
        self.references.push((self.code.len(), 16, label));
        self.with_operand(condition as u8, left, right.into())
    }

    pub fn call(&mut self, helper: Helper) -> &mut Self {
        self.emit(0x85, 0, 0, 0, helper as i32)
    }

    pub fn exit(&mut self, result: impl Into<Operand>) -> &mut Self {
        self.set(Register::R0, result).emit(0x95, 0, 0, 0, 0)
    }

    /// Names the next instruction.
    pub fn label(&mut self, name: &'static str) -> &mut Self {
        self.labels.push((name, self.code.len()));
        self
    }

    pub fn position(&self, label: &str) -> usize {
        self.labels.iter().find(|(name, _)| *name == label).expect("the label is defined").1
    }

    pub fn finish(mut self) -> Vec<u64> {
        for &(at, bit, label) in &self.references {
            let distance = self.position(label).wrapping_sub(at + 1);
            self.code[at] |= u64::from(distance as u16) << bit;
        }
        self.code
    }
}
