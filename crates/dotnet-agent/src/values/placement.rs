//! Where the runtime's calling convention puts arguments and results.
//!
//! On Windows every argument has a slot on the stack, which the JIT fills before the enter hook. Elsewhere
//! the System V rules apply, under which a struct of up to 16 bytes is split over registers by its fields.

use super::{Kind, Shape, Types};

/// What a hook's stub saves: `rdi rsi rdx rcx r8 r9 rax r10`, then two words for each of `xmm0` to `xmm7`.
pub type Registers = [u64; 24];

const INTEGER_ARGUMENTS: [usize; 6] = [0, 1, 2, 3, 4, 5];
const FLOAT_ARGUMENTS: [usize; 8] = [8, 10, 12, 14, 16, 18, 20, 22];
const RAX: usize = 6;
const INTEGER_RESULTS: [usize; 2] = [RAX, 2];

/// A managed frame as a fast hook sees it.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub registers: &'a Registers,
    pub caller_sp: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Register(usize),
    Pair(usize, usize),
    /// A register holds the value's address.
    BehindRegister(usize),
    /// At an offset from the caller's stack pointer.
    Stack(usize),
    /// The stack holds the value's address.
    BehindStack(usize),
}

impl Place {
    /// The address of the value, which is put together in `pair` if it is split.
    #[inline]
    pub fn address(self, frame: Frame, pair: &mut [u64; 2]) -> usize {
        match self {
            Self::Register(index) => &raw const frame.registers[index] as usize,
            Self::Pair(low, high) => {
                *pair = [frame.registers[low], frame.registers[high]];
                pair.as_ptr() as usize
            }
            Self::BehindRegister(index) => frame.registers[index] as usize,
            Self::Stack(offset) => frame.caller_sp + offset,
            // SAFETY: the slot is one of the arguments on the caller's stack.
            Self::BehindStack(offset) => unsafe { *((frame.caller_sp + offset) as *const usize) },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bank {
    Empty,
    Float,
    Integer,
}

enum Passing {
    /// The bank for each eight bytes.
    Registers(Vec<Bank>),
    Memory {
        size: usize,
    },
}

fn passing(shape: &Shape, types: &mut Types) -> Option<Passing> {
    let Shape::Struct { class, .. } = shape else {
        shape.scalar_size()?;
        return Some(Passing::Registers(vec![if shape.is_float() { Bank::Float } else { Bank::Integer }]));
    };
    let size = types.class(*class)?.size;
    if cfg!(windows) {
        let fits = matches!(size, 1 | 2 | 4 | 8);
        return Some(if fits { Passing::Registers(vec![Bank::Integer]) } else { Passing::Memory { size } });
    }
    let mut scalars = Vec::new();
    if size > 16 || !flatten(shape, 0, types, &mut scalars)? {
        return Some(Passing::Memory { size });
    }
    let mut banks = vec![Bank::Empty; size.div_ceil(8)];
    // Padding at the end counts as more of the last field.
    let &(last_offset, last_size, last_bank) = scalars.iter().max()?;
    let tail = (last_offset + last_size..size).map(|offset| (offset, 1, last_bank));
    for (offset, _, bank) in scalars.iter().copied().chain(tail) {
        let slot = banks.get_mut(offset / 8)?;
        *slot = bank.max(*slot);
    }
    Some(Passing::Registers(banks))
}

/// Lists the offset, size and bank of each scalar in a value. Gives whether registers can hold them.
fn flatten(
    shape: &Shape,
    offset: usize,
    types: &mut Types,
    scalars: &mut Vec<(usize, usize, Bank)>,
) -> Option<bool> {
    let Shape::Struct { class, .. } = shape else {
        let size = shape.scalar_size()?;
        scalars.push((offset, size, if shape.is_float() { Bank::Float } else { Bank::Integer }));
        return Some(offset.is_multiple_of(size));
    };
    let class = types.class(*class)?;
    if matches!(class.kind, Kind::Vector) {
        return Some(false);
    }
    if class.fields.is_empty() {
        // .NET 8 passes it in memory, and later versions take it for padding.
        scalars.push((offset, 1, Bank::Empty));
        return Some(types.modules.core_version >= Some(9));
    }
    // A fixed buffer or an inline array declares only its first element.
    let mut step = class.size;
    if let [only] = &class.fields[..] {
        let size = size(&only.shape, types)?;
        if only.offset == 0 && class.size.is_multiple_of(size) {
            step = size;
        }
    }
    for start in (offset..offset + class.size).step_by(step.max(1)) {
        for field in &class.fields {
            if !flatten(&field.shape, start + field.offset, types, scalars)? {
                return Some(false);
            }
        }
    }
    Some(true)
}

fn size(shape: &Shape, types: &mut Types) -> Option<usize> {
    match shape {
        Shape::Struct { class, .. } => Some(types.class(*class)?.size),
        _ => shape.scalar_size(),
    }
}

/// Hands out registers and stack slots in order.
pub struct Allocator {
    integers: &'static [usize],
    floats: &'static [usize],
    stack: usize,
}

impl Allocator {
    /// Gives the place of a method's result, and the allocator for its declared arguments.
    /// `hidden` counts those that come before them, besides a buffer for the result.
    pub fn for_method(result: &Shape, mut hidden: usize, types: &mut Types) -> Option<(Place, Self)> {
        let mut results = Self { integers: &INTEGER_RESULTS, floats: &FLOAT_ARGUMENTS[..2], stack: 0 };
        let result = if *result == Shape::Void { &Shape::Reference } else { result };
        let place = match passing(result, types)? {
            Passing::Registers(banks) => results.registers(&banks)?,
            Passing::Memory { .. } => {
                hidden += 1;
                Place::BehindRegister(RAX)
            }
        };
        let stack = if cfg!(windows) { hidden * 8 } else { 0 };
        Some((place, Self { integers: INTEGER_ARGUMENTS.get(hidden..)?, floats: &FLOAT_ARGUMENTS, stack }))
    }

    pub fn argument(&mut self, shape: &Shape, types: &mut Types) -> Option<Place> {
        let offset = self.stack;
        let (place, size) = match passing(shape, types)? {
            Passing::Registers(_) if cfg!(windows) => (Place::Stack(offset), 8),
            Passing::Memory { .. } if cfg!(windows) => (Place::BehindStack(offset), 8),
            Passing::Registers(banks) => match self.registers(&banks) {
                Some(place) => (place, 0),
                None => (Place::Stack(offset), banks.len() * 8),
            },
            Passing::Memory { size } => (Place::Stack(offset), size.next_multiple_of(8)),
        };
        self.stack += size;
        Some(place)
    }

    /// Takes a register from each bank, or none unless there are enough for all.
    fn registers(&mut self, banks: &[Bank]) -> Option<Place> {
        let (mut integers, mut floats) = (self.integers, self.floats);
        let mut take =
            |bank| if bank == Bank::Float { &mut floats } else { &mut integers }.split_off_first().copied();
        let place = match *banks {
            [low, high] => Place::Pair(take(low)?, take(high)?),
            _ => Place::Register(take(*banks.first()?)?),
        };
        (self.integers, self.floats) = (integers, floats);
        Some(place)
    }
}
