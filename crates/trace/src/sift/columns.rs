//! The layout that all large chunks share: a row count, a unit, columns of numbers, and trailing bytes.

use std::io;

use super::{Chunk, ChunkKind};
use crate::Id;
use crate::varint::{self, Cursor};

/// A chunk is closed at this many rows, or trailing bytes.
pub(super) const FULL_ROWS: usize = 1 << 16;
const FULL_BYTES: usize = 4 << 20;

/// A chunk's payload, and the format version of its file.
#[derive(Clone, Copy)]
pub(super) struct Payload<'a> {
    pub bytes: &'a [u8],
    pub version: u32,
}

/// Numbers on their way into a chunk. Their first bytes are unlike the others, and compress better apart.
#[derive(Default)]
pub(super) struct Column {
    first: Vec<u8>,
    others: Vec<u8>,
}

impl Column {
    #[inline]
    pub fn put(&mut self, number: u64) {
        self.first.push(number as u8 & 0x7F | u8::from(number > 0x7F) << 7);
        if number > 0x7F {
            varint::put(&mut self.others, number >> 7);
        }
    }
}

/// The numbers of a column that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a> {
    first: &'a [u8],
    others: Cursor<'a>,
    /// In version 1, `others` has the whole numbers.
    is_split: bool,
}

impl Numbers<'_> {
    #[inline]
    pub fn take(&mut self) -> Option<u64> {
        match self.first.split_off_first() {
            Some(&low @ ..0x80) => Some(low.into()),
            Some(&low) => Some(self.others.number()? << 7 | u64::from(low & 0x7F)),
            None if self.is_split => None,
            None => self.others.number(),
        }
    }
}

/// All that a payload holds.
pub(super) struct Table<C, T> {
    pub rows: usize,
    pub unit: u64,
    pub columns: C,
    pub trailing: T,
}

impl<const N: usize> Table<[Column; N], &[u8]> {
    /// For columns that have their own lengths and codes.
    pub fn of(rows: usize, columns: [Column; N]) -> Self {
        Self { rows, unit: 1, columns, trailing: &[] }
    }

    pub fn chunk(&self, kind: ChunkKind) -> io::Result<Chunk> {
        let (mut payload, mut ends) = (Vec::new(), Vec::new());
        varint::put(&mut payload, self.rows as u64);
        varint::put(&mut payload, self.unit);
        for part in self.columns.iter().flat_map(|column| [&column.first, &column.others]) {
            varint::put_bytes(&mut payload, part);
            ends.push(payload.len());
        }
        payload.extend_from_slice(self.trailing);
        Chunk::of_parts(kind, &payload, &ends)
    }
}

impl<'a> Payload<'a> {
    pub fn table<const N: usize>(self) -> Option<Table<[Numbers<'a>; N], Cursor<'a>>> {
        let mut input = Cursor(self.bytes);
        let rows = input.number().filter(|&rows| rows <= FULL_ROWS as u64)? as usize;
        let unit = input.number()?;
        let mut columns = [Numbers { first: &[], others: Cursor(&[]), is_split: self.version > 1 }; N];
        for column in &mut columns {
            if column.is_split {
                column.first = input.bytes()?;
            }
            column.others = Cursor(input.bytes()?);
        }
        Some(Table { rows, unit, columns, trailing: input })
    }
}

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
        let mut columns: [Column; N] = std::array::from_fn(|_| Column::default());
        let (mut trailing, mut firsts, mut state) = (Vec::new(), Vec::new(), new_state());
        while firsts.len() < FULL_ROWS
            && trailing.len() < FULL_BYTES
            && let Some(row) = rows.next()
        {
            let row = numbers(&mut state, row, &mut trailing);
            firsts.push(row[0]);
            columns.iter_mut().zip(row).skip(1).for_each(|(column, number)| column.put(number));
        }
        let (unit, mut previous) = (common_divisor(&firsts), 0);
        for first in firsts.iter().map(|first| first / unit) {
            let step = first.wrapping_sub(std::mem::replace(&mut previous, first));
            columns[0].put(varint::zigzag(step as i64));
        }
        out.push(Table { rows: firsts.len(), unit, columns, trailing: &trailing[..] }.chunk(kind)?);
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

/// Gives each row that [`encode`] wrote to `row`, with the trailing bytes that are left.
pub(super) fn decode<'a, const N: usize>(
    payload: Payload<'a>,
    mut row: impl FnMut([u64; N], &mut Cursor<'a>) -> Option<()>,
) -> Option<()> {
    let Table { rows, unit, mut columns, mut trailing } = payload.table::<N>()?;
    let mut previous = 0u64;
    for _ in 0..rows {
        let mut numbers = [0; N];
        for (number, column) in numbers.iter_mut().zip(&mut columns) {
            *number = column.take()?;
        }
        previous = previous.wrapping_add(varint::unzigzag(numbers[0]) as u64);
        numbers[0] = previous.checked_mul(unit)?;
        row(numbers, &mut trailing)?;
    }
    Some(())
}

/// The id that a file gives, if its table has that row.
#[inline]
pub(super) fn id<I: Id>(number: u64, rows: usize) -> Option<I> {
    (number < rows as u64).then(|| I::new(number as usize))
}

/// The highest id so far. An id that is used for the first time tends to be just above it.
#[derive(Default)]
pub(super) struct Newest(u64);

impl Newest {
    pub fn code(&mut self, id: u64) -> u64 {
        if id > self.0 { (id - std::mem::replace(&mut self.0, id)) << 1 | 1 } else { id << 1 }
    }

    pub fn id(&mut self, code: u64) -> u64 {
        if code & 1 == 0 {
            return code >> 1;
        }
        self.0 = self.0.saturating_add(code >> 1);
        self.0
    }
}
