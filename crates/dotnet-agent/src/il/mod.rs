//! Method bodies (ECMA-335, II.25.4 and III), and how code is put around one.
//!
//! ```
//! use tracesift_dotnet_agent::il::{Additions, Body};
//!
//! // A tiny header and `ret`.
//! let wrapped = Body::parse(&[0x06, 0x2a])?.wrap(&Additions::default())?;
//! assert_eq!(Body::parse(&wrapped.bytes)?.clauses.len(), 1);
//! # Ok::<(), tracesift_dotnet_agent::il::Unfit>(())
//! ```

mod code;
mod opcode;
mod parse;
#[cfg(test)]
mod tests;
mod wrap;

pub use code::Code;
pub use wrap::{Additions, Wrapped};

// The flags of a header.
const TINY: u8 = 0x2;
const FAT: u16 = 0x3;
const HAS_SECTIONS: u16 = 0x8;
const ZEROES_LOCALS: u16 = 0x10;
// Those of a section.
const CLAUSES: u8 = 0x1;
const FAT_SECTION: u8 = 0x40;
const MORE_SECTIONS: u8 = 0x80;
const FAT_CLAUSE_BYTES: usize = 24;
// The kinds of clause that are not `catch` or `finally`.
const FILTER: u32 = 1;
const FAULT: u32 = 4;

/// A method's body. A place in it is the index of an instruction, or their count for the end.
#[derive(Debug, PartialEq)]
pub struct Body<'a> {
    pub max_stack: u16,
    pub zeroes_locals: bool,
    /// The token of the locals' signature, or 0.
    pub locals: u32,
    pub instructions: Vec<Instruction<'a>>,
    /// Inner ones first.
    pub clauses: Vec<Clause>,
}

#[derive(Debug, PartialEq)]
pub struct Instruction<'a> {
    pub offset: u32,
    pub operation: Operation<'a>,
}

#[derive(Debug, PartialEq)]
pub enum Operation<'a> {
    /// The bytes of an instruction that means the same anywhere.
    Plain(&'a [u8]),
    /// The opcode is that of the long form.
    Branch {
        opcode: u8,
        target: usize,
    },
    Switch(Vec<usize>),
    Return,
    /// `jmp` or `tail.`, which hand the frame to another method.
    HandOver(&'a [u8]),
}

#[derive(Debug, PartialEq)]
pub struct Clause {
    pub kind: u32,
    pub guarded: [usize; 2],
    pub handler: [usize; 2],
    /// The place of a filter, or else the token of the type that is caught.
    pub condition: usize,
}

/// Why a body cannot be rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Malformed,
    /// That is not allowed inside a `try`, and a plain call in its place could overflow the stack.
    TailCall,
    TooLarge,
}

impl Unfit {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Malformed => "its IL is not valid",
            Self::TailCall => "it makes an explicit tail call",
            Self::TooLarge => "it is at a limit of the IL format",
        }
    }
}
