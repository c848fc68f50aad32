//! The packed numbers, sparse arrays and hash tables of ReadyToRun's sections.

use crate::bytes::{number, take};

/// A number whose lowest bits say how many bytes it has, with how many bits it could have held.
fn packed(input: &mut &[u8]) -> Option<(u32, u32)> {
    match input.first()?.trailing_ones() + 1 {
        width @ 1..=4 => Some((take(input, width as usize)? as u32 >> width, 7 * width)),
        5 => Some(((take(input, 5)? >> 8) as u32, 32)),
        _ => None,
    }
}

pub fn unsigned(input: &mut &[u8]) -> Option<u32> {
    packed(input).map(|(value, _)| value)
}

fn signed(input: &mut &[u8]) -> Option<i32> {
    packed(input).map(|(value, bits)| (value << (32 - bits)) as i32 >> (32 - bits))
}

/// An array with gaps: blocks of 16 places, each a small binary tree.
#[derive(Clone, Copy, Default)]
pub struct SparseArray<'a> {
    pub len: usize,
    offset_bytes: usize,
    pub body: &'a [u8],
}

impl<'a> SparseArray<'a> {
    pub fn parse(mut body: &'a [u8]) -> Option<Self> {
        let header = unsigned(&mut body)? as usize;
        // Each block has an offset, so a longer array is damaged.
        Some(Self { len: (header >> 2).min(16 * body.len()), offset_bytes: 1 << (header & 3), body })
    }

    /// The end of [`SparseArray::body`] that starts with an element.
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        let block = number(self.body, index / 16 * self.offset_bytes, self.offset_bytes);
        let mut node = self.body.get(block.filter(|_| index < self.len)? as usize..)?;
        for bit in [8, 4, 2, 1] {
            let mut after = node;
            let value = unsigned(&mut after)? as usize;
            node = match (index & bit != 0, value & 3) {
                (true, 2 | 3) => node.get(value >> 2..)?,
                (false, 1 | 3) => after,
                (_, 0) if value >> 2 == index % 16 => return Some(after),
                _ => return None,
            };
        }
        Some(node)
    }
}

/// The start of each value of a hash table, or `None` where the table is damaged.
pub fn table_values(table: &[u8]) -> Option<Vec<&[u8]>> {
    let (&header, body) = table.split_first()?;
    let (buckets, width) = (1_usize.checked_shl((header >> 2).min(32).into())?, 1 << (header & 3));
    // The buckets lie one after another.
    let (mut at, end) = (number(body, 0, width)? as usize, number(body, buckets * width, width)? as usize);
    let mut values = Vec::new();
    while at < end {
        let after_hash = at + 1;
        let mut rest = body.get(after_hash..)?;
        values.push(body.get(after_hash.checked_add_signed(signed(&mut rest)? as isize)?..)?);
        at = body.len() - rest.len();
    }
    Some(values)
}
