//! Which IL instruction each stretch of a method's machine code comes from.

use crate::bytes::number;

const EPILOGUE: u32 = -3_i32 as u32;
const PROLOGUE: u32 = -2_i32 as u32;
const NO_SOURCE: u32 = -1_i32 as u32;

/// Pairs of an offset in the machine code and one in the IL, in any order, as the runtime gives them.
#[derive(Clone, Debug, Default)]
pub struct IlMap(pub Vec<(u32, u32)>);

impl IlMap {
    pub fn il_offset(&self, offset: u32) -> Option<u32> {
        // An epilogue belongs to the statement that it ends.
        let before = self.0.iter().filter(|pair| pair.0 <= offset && pair.1 != EPILOGUE);
        match before.max_by_key(|pair| (pair.0, pair.1 < EPILOGUE))?.1 {
            NO_SOURCE => None,
            PROLOGUE => Some(0),
            il_offset => Some(il_offset),
        }
    }

    /// Reads a method's debug information, in the ReadyToRun versions of .NET 10 and older.
    pub(super) fn of_precompiled(information: &[u8], version: u64) -> Option<Self> {
        const BIT_PACKED: u64 = 16;
        let mut header = Nibbles { bytes: information, read: 0 };
        let (length, _variables) = (header.number().filter(|_| version <= BIT_PACKED)?, header.number()?);
        let mut input = Nibbles { bytes: header.rest().get(..length as usize)?, read: 0 };
        let count = input.number()? as usize;
        let steps: Vec<(u32, u32)> = if version < BIT_PACKED {
            let step = |_| Some((input.number()?, input.number()?)).filter(|_| input.number().is_some());
            (0..count).map(step).collect::<Option<_>>()?
        } else {
            let mut width =
                || input.number().filter(|&less_one| less_one < 32).map(|less_one| less_one as usize + 1);
            let (step_bits, il_bits, flag_bits) = (width()?, width()?, 2);
            let field = |first_bit: usize, bits: usize| {
                let around = number(input.rest(), first_bit / 8, (first_bit % 8 + bits).div_ceil(8))?;
                Some((around >> (first_bit % 8) & ((1 << bits) - 1)) as u32)
            };
            let starts = (0..count).map(|index| index * (flag_bits + step_bits + il_bits) + flag_bits);
            starts
                .map(|at| field(at, step_bits).zip(field(at + step_bits, il_bits)))
                .collect::<Option<_>>()?
        };
        let pairs = steps.into_iter().scan(0_u32, |offset, (step, il_offset)| {
            *offset = offset.wrapping_add(step);
            Some((*offset, il_offset.wrapping_add(EPILOGUE)))
        });
        Some(Self(pairs.collect()))
    }
}

/// Numbers of three bits to the half byte, the highest first. The fourth bit says that more follow.
struct Nibbles<'a> {
    bytes: &'a [u8],
    read: usize,
}

impl<'a> Nibbles<'a> {
    fn number(&mut self) -> Option<u32> {
        let mut sum = 0;
        loop {
            let nibble = self.bytes.get(self.read / 2)? >> (self.read % 2 * 4);
            self.read += 1;
            sum = sum << 3 | u32::from(nibble & 7);
            if nibble & 8 == 0 {
                return Some(sum);
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.read.div_ceil(2)..]
    }
}
