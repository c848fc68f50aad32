//! The layout that all large chunks share: a row count, a unit, columns of numbers, and trailing bytes.

use std::io;

use super::{Chunk, ChunkKind};
use crate::Id;
use crate::varint::{self, Cursor};

/// A chunk is closed at this many rows, or trailing bytes.
const FULL_ROWS: u64 = 1 << 16;
const FULL_BYTES: usize = 4 << 20;

/// Encodes rows of `N` numbers into as many chunks as they need.
///
/// The first column holds the difference from the row before, which keeps times and addresses small. It
/// counts in the largest unit that divides them all, such as the tick of a clock.
pub(super) fn encode<const N: usize, T>(
    kind: ChunkKind,
    rows: impl IntoIterator<Item = T>,
    out: &mut Vec<Chunk>,
    mut numbers: impl FnMut(T, &mut Vec<u8>) -> [u64; N],
) -> io::Result<()> {
    encode_with(kind, rows, out, || (), |(), row, trailing| numbers(row, trailing))
}

/// As [`encode`], with a state that starts anew in each chunk.
pub(super) fn encode_with<const N: usize, T, S>(
    kind: ChunkKind,
    rows: impl IntoIterator<Item = T>,
    out: &mut Vec<Chunk>,
    new_state: impl Fn() -> S,
    mut numbers: impl FnMut(&mut S, T, &mut Vec<u8>) -> [u64; N],
) -> io::Result<()> {
    let mut rows = rows.into_iter().peekable();
    while rows.peek().is_some() {
        let mut columns: [Vec<u8>; N] = std::array::from_fn(|_| Vec::new());
        let (mut trailing, mut firsts, mut state) = (Vec::new(), Vec::new(), new_state());
        while (firsts.len() as u64) < FULL_ROWS
            && trailing.len() < FULL_BYTES
            && let Some(row) = rows.next()
        {
            let row = numbers(&mut state, row, &mut trailing);
            firsts.push(row[0]);
            columns.iter_mut().zip(row).skip(1).for_each(|(column, number)| varint::put(column, number));
        }
        let (unit, mut previous) = (common_divisor(&firsts), 0);
        for first in firsts.iter().map(|first| first / unit) {
            let step = first.wrapping_sub(std::mem::replace(&mut previous, first));
            varint::put(&mut columns[0], varint::zigzag(step as i64));
        }
        let mut payload = Vec::new();
        varint::put(&mut payload, firsts.len() as u64);
        varint::put(&mut payload, unit);
        columns.iter().for_each(|column| varint::put_bytes(&mut payload, column));
        payload.extend_from_slice(&trailing);
        out.push(Chunk::new(kind, &payload)?);
    }
    Ok(())
}

fn common_divisor(numbers: &[u64]) -> u64 {
    let mut divisor = 0;
    for mut other in numbers.iter().copied() {
        while divisor != 1 && divisor != 0 && other % divisor != 0 {
            (divisor, other) = (other % divisor, divisor);
        }
        divisor = if divisor == 0 { other } else { divisor };
    }
    divisor.max(1)
}

/// Gives each row of one payload to `row`, with the trailing bytes that are left.
pub(super) fn decode<'a, const N: usize>(
    payload: &'a [u8],
    mut row: impl FnMut([u64; N], &mut Cursor<'a>) -> Option<()>,
) -> Option<()> {
    let mut input = Cursor(payload);
    let count = input.number().filter(|&count| count <= FULL_ROWS)?;
    let unit = input.number()?;
    let mut columns = [Cursor(&[]); N];
    for column in &mut columns {
        *column = Cursor(input.bytes()?);
    }
    let mut previous = 0u64;
    for _ in 0..count {
        let mut numbers = [0; N];
        for (number, column) in numbers.iter_mut().zip(&mut columns) {
            *number = column.number()?;
        }
        previous = previous.wrapping_add(varint::unzigzag(numbers[0]) as u64);
        numbers[0] = previous.checked_mul(unit)?;
        row(numbers, &mut input)?;
    }
    Some(())
}

/// The id that a file gives, if its table has that row.
#[inline]
pub(super) fn id<I: Id>(number: u64, rows: usize) -> Option<I> {
    (number < rows as u64).then(|| I::new(number as usize))
}
