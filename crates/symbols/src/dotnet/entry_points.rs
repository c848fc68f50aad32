//! Which method each piece of precompiled code is.

use super::metadata::compressed;
use super::native_format::{SparseArray, table_values, unsigned};
use crate::bytes::take;

const MAX_TYPE_DEPTH: u32 = 64;

/// The number of a method's first runtime function, and its row if this assembly defines it.
pub type Entry = (usize, Option<u32>);

/// The methods that are not generic.
pub fn plain(section: &[u8]) -> Option<Vec<Entry>> {
    let array = SparseArray::parse(section)?;
    let present = (0..array.len).filter_map(|index| Some((index as u32 + 1, array.get(index)?)));
    present.map(|(row, value)| Some((first_function(value)?, Some(row)))).collect()
}

/// The instances of generic methods, and of the methods of generic types.
pub fn instances(section: &[u8]) -> Option<Vec<Entry>> {
    table_values(section)?.into_iter().map(instance).collect()
}

fn first_function(mut value: &[u8]) -> Option<usize> {
    unsigned(&mut value).map(|number| number as usize >> (1 + (number & 1)))
}

fn instance(mut signature: &[u8]) -> Option<Entry> {
    const TYPE_ARGUMENTS: u32 = 0x04;
    const NO_METHOD_ROW: u32 = 0x18;
    const CONSTRAINED: u32 = 0x20;
    const OWNER: u32 = 0x40;
    const OTHER_MODULE: u32 = 0x80;
    let input = &mut signature;
    let flags = compressed(input)?;
    let mut is_own = flags & (NO_METHOD_ROW | OTHER_MODULE) == 0;
    if flags & OTHER_MODULE != 0 {
        compressed(input)?;
    }
    if flags & OWNER != 0 {
        is_own &= is_own_type(input);
        skip_types(input, 1, 0)?;
    }
    let row = compressed(input)?;
    let arguments = if flags & TYPE_ARGUMENTS != 0 { compressed(input)? } else { 0 };
    skip_types(input, arguments + u32::from(flags & CONSTRAINED != 0), 0)?;
    Some((first_function(signature)?, is_own.then_some(row)))
}

const GENERIC: u8 = 0x15;
const IN_MODULE: u8 = 0x3F;

fn is_own_type(signature: &[u8]) -> bool {
    !matches!(signature, [IN_MODULE, ..] | [GENERIC, IN_MODULE, ..])
}

fn skip_types(input: &mut &[u8], count: u32, depth: u32) -> Option<()> {
    let inner = |input: &mut &[u8], count| skip_types(input, count, depth + 1);
    let numbers = |input: &mut &[u8]| (0..compressed(input)?).try_for_each(|_| compressed(input).map(drop));
    for _ in 0..count {
        match take(input, 1).filter(|_| depth < MAX_TYPE_DEPTH)? as u8 {
            // The primitive types, `object`, and the stand-in for every reference type.
            0x01..=0x0E | 0x16 | 0x18 | 0x19 | 0x1C | 0x3E => {}
            // A token, or the number of a type parameter.
            0x11..=0x13 | 0x1E | 0x3B => _ = compressed(input)?,
            // Pointers, references and vectors.
            0x0F | 0x10 | 0x1D | 0x3D | 0x45 => inner(input, 1)?,
            0x1F | 0x20 | IN_MODULE => compressed(input).and_then(|_| inner(input, 1))?,
            GENERIC => {
                let arguments = inner(input, 1).and_then(|()| compressed(input))?;
                inner(input, arguments)?;
            }
            // An array: its element, rank, sizes and lower bounds.
            0x14 => {
                inner(input, 1)?;
                if compressed(input)? > 0 {
                    numbers(input).and_then(|()| numbers(input))?;
                }
            }
            // A function pointer: its convention, and the types of its result and parameters.
            0x1B => {
                let parameters = take(input, 1).and_then(|_| compressed(input))?;
                inner(input, parameters + 1)?;
            }
            _ => return None,
        }
    }
    Some(())
}
