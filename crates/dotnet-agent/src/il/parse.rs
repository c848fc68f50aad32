//! Reads a body.

use super::opcode::*;
use super::*;
use crate::protocol::wire::Reader;

impl<'a> Body<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Unfit> {
        body(bytes).ok_or(Unfit::Malformed)
    }

    /// Whether it gives an argument another value. `this` is the first.
    pub fn assigns(&self, argument: u16) -> bool {
        self.instructions.iter().any(|instruction| match instruction.operation {
            Operation::Plain(&[SHORT_STORE_ARGUMENT, index]) => u16::from(index) == argument,
            Operation::Plain(&[EXTENDED, STORE_ARGUMENT, low, high]) => [low, high] == argument.to_le_bytes(),
            _ => false,
        })
    }
}

fn integer(input: &mut Reader, size: usize) -> Option<usize> {
    Some(input.bytes(size)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn body(bytes: &[u8]) -> Option<Body<'_>> {
    let mut input = Reader(bytes);
    let (flags, max_stack, size, locals) = if bytes.first()? & 3 == TINY {
        (0, 8, usize::from(input.byte()? >> 2), 0)
    } else {
        let mut field = |size| integer(&mut input, size);
        let (flags, max_stack, size, locals) = (field(2)? as u16, field(2)?, field(4)?, field(4)?);
        (flags & 3 == FAT).then_some(())?;
        input.bytes((usize::from(flags >> 12) * 4).checked_sub(12)?)?;
        (flags, max_stack as u16, size, locals as u32)
    };
    let mut instructions = instructions(input.bytes(size)?)?;
    let starts: Vec<usize> = instructions.iter().map(|it| it.offset as usize).chain([size]).collect();
    let place = |offset: usize| starts.binary_search(&offset).ok();
    for instruction in &mut instructions {
        let targets = match &mut instruction.operation {
            Operation::Branch { target, .. } => std::slice::from_mut(target),
            Operation::Switch(targets) => targets,
            _ => continue,
        };
        for target in targets {
            *target = place(*target).filter(|_| *target < size)?;
        }
    }

    let (mut clauses, mut has_section) = (Vec::new(), flags & HAS_SECTIONS != 0);
    while has_section {
        input = Reader(bytes.get((bytes.len() - input.0.len()).next_multiple_of(4)..)?);
        has_section = section(&mut input, &place, &mut clauses)?;
    }
    Some(Body { max_stack, zeroes_locals: flags & ZEROES_LOCALS != 0, locals, instructions, clauses })
}

/// Their targets are still offsets.
fn instructions(code: &[u8]) -> Option<Vec<Instruction<'_>>> {
    let (mut input, mut instructions) = (Reader(code), Vec::new());
    let position = |input: &Reader| code.len() - input.0.len();
    let long_distance = |bytes: [u8; 4]| i32::from_le_bytes(bytes) as isize;
    while !input.0.is_empty() {
        let start = position(&input);
        let operation = match input.byte()? {
            RETURN => Operation::Return,
            SWITCH => {
                let count = integer(&mut input, 4)?;
                let distances = input.bytes(count.checked_mul(4)?)?.as_chunks().0.iter();
                let targets = distances.map(|&it| position(&input).checked_add_signed(long_distance(it)));
                Operation::Switch(targets.collect::<Option<_>>()?)
            }
            short if SHORT_BRANCHES.contains(&short) || short == SHORT_LEAVE => {
                let widened = || short - SHORT_BRANCHES.start() + LONG_BRANCHES.start();
                let opcode = if short == SHORT_LEAVE { LEAVE } else { widened() };
                let distance = isize::from(input.byte()?.cast_signed());
                Operation::Branch { opcode, target: position(&input).checked_add_signed(distance)? }
            }
            opcode if LONG_BRANCHES.contains(&opcode) || opcode == LEAVE => {
                let distance = long_distance(input.array()?);
                Operation::Branch { opcode, target: position(&input).checked_add_signed(distance)? }
            }
            opcode => {
                let size = match opcode {
                    EXTENDED => extended_operand_size(input.byte()?),
                    _ => operand_size(opcode),
                };
                input.bytes(size?)?;
                match &code[start..position(&input)] {
                    bytes @ ([JUMP, ..] | [EXTENDED, TAIL]) => Operation::HandOver(bytes),
                    bytes => Operation::Plain(bytes),
                }
            }
        };
        instructions.push(Instruction { offset: start as u32, operation });
    }
    Some(instructions)
}

/// Reads a table of clauses, and gives whether another section follows.
fn section(
    input: &mut Reader,
    place: &impl Fn(usize) -> Option<usize>,
    clauses: &mut Vec<Clause>,
) -> Option<bool> {
    let (flags, size) = (input.byte()?, integer(input, 3)?);
    (flags & !(FAT_SECTION | MORE_SECTIONS) == CLAUSES).then_some(())?;
    // Some compilers leave the section's header out of its size, so the runtime rounds down like this.
    let (count, [offset_size, length_size]) = if flags & FAT_SECTION == 0 {
        ((size & 0xff) / 12, [2, 1])
    } else {
        (size / FAT_CLAUSE_BYTES, [4, 4])
    };
    for _ in 0..count {
        let kind = integer(input, offset_size)? as u32;
        let mut range = || {
            let start = integer(input, offset_size)?;
            Some([place(start)?, place(start.checked_add(integer(input, length_size)?)?)?])
        };
        let (guarded, handler, condition) = (range()?, range()?, integer(input, 4)?);
        let condition = if kind & FILTER != 0 { place(condition)? } else { condition };
        clauses.push(Clause { kind, guarded, handler, condition });
    }
    Some(flags & MORE_SECTIONS != 0)
}
