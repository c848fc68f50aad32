//! Puts code around a body:
//!
//! ```text
//! on_entry
//! try { the body, where each `ret` stores the result and leaves } fault { on_unwind }
//! on_return, load the result, ret
//! ```
//!
//! A fault handler runs only while an exception passes, and catches nothing, so filters and stack traces
//! stay as they were.

use super::opcode::*;
use super::*;

/// The stack that an addition may use.
const ADDED_STACK: u16 = 2;

/// Each piece of code leaves the stack as it found it.
#[derive(Default)]
pub struct Additions {
    pub on_entry: Code,
    pub on_return: Code,
    pub on_unwind: Code,
    /// For a method with a result: the token of a new signature for the locals, and the one that holds it.
    pub result: Option<(u32, u16)>,
}

pub struct Wrapped {
    pub bytes: Vec<u8>,
    /// The old and the new offset of each instruction.
    pub offsets: Vec<[u32; 2]>,
}

impl Body<'_> {
    pub fn wrap(&self, additions: &Additions) -> Result<Wrapped, Unfit> {
        if self.instructions.iter().any(|it| matches!(it.operation, Operation::HandOver(_))) {
            return Err(Unfit::TailCall);
        }
        let (code, starts) = self.code(additions);
        let section_size = 4 + FAT_CLAUSE_BYTES * (self.clauses.len() + 1);
        if code.len() > i32::MAX as usize || section_size >= 1 << 24 {
            return Err(Unfit::TooLarge);
        }
        let words = |bytes: &mut Vec<u8>, words: &[usize]| {
            bytes.extend(words.iter().flat_map(|&word| (word as u32).to_le_bytes()));
        };

        let flags = 3 << 12 | FAT | HAS_SECTIONS | if self.zeroes_locals { ZEROES_LOCALS } else { 0 };
        let mut bytes = [flags, self.max_stack.max(ADDED_STACK)].map(u16::to_le_bytes).concat();
        words(&mut bytes, &[code.len(), additions.result.map_or(self.locals, |it| it.0) as usize]);
        bytes.extend(code);
        bytes.resize(bytes.len().next_multiple_of(4), 0);

        words(&mut bytes, &[section_size << 8 | usize::from(CLAUSES | FAT_SECTION)]);
        let end = self.instructions.len();
        let outermost = Clause { kind: FAULT, guarded: [0, end], handler: [end, end + 1], condition: 0 };
        for clause in self.clauses.iter().chain([&outermost]) {
            words(&mut bytes, &[clause.kind as usize]);
            for [first, end] in [clause.guarded, clause.handler] {
                words(&mut bytes, &[starts[first], starts[end] - starts[first]]);
            }
            let is_filter = clause.kind & FILTER != 0;
            words(&mut bytes, &[if is_filter { starts[clause.condition] } else { clause.condition }]);
        }
        let offsets = self.instructions.iter().zip(starts).map(|(old, new)| [old.offset, new as u32]);
        Ok(Wrapped { bytes, offsets: offsets.collect() })
    }

    /// The new code, and in it the start of each old instruction, of the fault handler and of the exit.
    fn code(&self, additions: &Additions) -> (Vec<u8>, Vec<usize>) {
        let exit = self.instructions.len() + 1;
        let result = additions.result.map(|(_, local)| local.to_le_bytes());
        let (mut code, mut starts) = (additions.on_entry.clone(), Vec::new());
        // Where each distance goes, what it counts from, and its target.
        let mut distances = Vec::new();
        let mut branch = |code: &mut Code, opening: &[u8], targets: &[usize]| {
            let first = code.put(opening, &[]).0.len();
            let end = first + 4 * targets.len();
            distances
                .extend(targets.iter().zip(0..).map(|(&target, index)| (first + 4 * index, end, target)));
            code.0.resize(end, 0);
        };
        for instruction in &self.instructions {
            starts.push(code.0.len());
            match &instruction.operation {
                Operation::Plain(bytes) | Operation::HandOver(bytes) => code.0.extend_from_slice(bytes),
                Operation::Branch { opcode, target } => branch(&mut code, &[*opcode], &[*target]),
                Operation::Switch(targets) => {
                    branch(code.put(&[SWITCH], &(targets.len() as u32).to_le_bytes()), &[], targets);
                }
                Operation::Return => {
                    result.map(|local| code.put(&[EXTENDED, STORE_LOCAL], &local));
                    branch(&mut code, &[LEAVE], &[exit]);
                }
            }
        }
        starts.push(code.0.len());
        code.put(&additions.on_unwind.0, &[END_HANDLER]);
        starts.push(code.0.len());
        code.put(&additions.on_return.0, &[]);
        result.map(|local| code.put(&[EXTENDED, LOAD_LOCAL], &local));
        code.put(&[RETURN], &[]);
        for (at, from, target) in distances {
            code.0[at..at + 4].copy_from_slice(&(starts[target].wrapping_sub(from) as u32).to_le_bytes());
        }
        (code.0, starts)
    }
}
