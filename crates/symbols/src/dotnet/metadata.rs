//! The tables and heaps of an assembly or a portable PDB. Rows count from one.

use self::Column::{Blob, Fixed, Guid, Row, Text};
use crate::bytes::{leading, number, take, text_at, u32_at};

const TYPE: usize = 0x02;
const METHOD: usize = 0x06;
const NESTED_TYPE: usize = 0x29;
pub const DOCUMENT: usize = 0x30;
pub const METHOD_LINES: usize = 0x31;

/// No compiler nests types so deep, and a damaged table may nest them in a circle.
const MAX_NESTING: usize = 64;

#[derive(Clone, Copy)]
enum Column {
    Fixed(usize),
    Text,
    Guid,
    Blob,
    /// A row of one of these tables, after so many bits that say which.
    Row(u32, &'static [u8]),
}

const TYPE_ROW: Column = Row(0, &[0x02]);
const FIELD_ROW: Column = Row(0, &[0x04]);
const METHOD_ROW: Column = Row(0, &[0x06]);
const ANY_TYPE: Column = Row(2, &[0x02, 0x01, 0x1B]);
const ANY_METHOD: Column = Row(1, &[0x06, 0x0A]);
const IMPLEMENTATION: Column = Row(2, &[0x26, 0x23, 0x27]);
#[rustfmt::skip]
const ATTRIBUTE_OWNER: Column = Row(5, &[
    0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0A, 0x00, 0x0E, 0x17, 0x14, 0x11, 0x1A, 0x1B, 0x20, 0x23, 0x26, 0x27,
    0x28, 0x2A, 0x2C, 0x2B,
]);

/// A table's place follows from the sizes of all before it, so those that are never read are here too.
fn columns(table: usize) -> &'static [Column] {
    match table {
        0x00 => &[Fixed(2), Text, Guid, Guid, Guid],
        0x01 => &[Row(2, &[0x00, 0x1A, 0x23, 0x01]), Text, Text],
        TYPE => &[Fixed(4), Text, Text, ANY_TYPE, FIELD_ROW, METHOD_ROW],
        0x04 | 0x17 => &[Fixed(2), Text, Blob],
        METHOD => &[Fixed(8), Text, Blob, Row(0, &[0x08])],
        0x08 => &[Fixed(4), Text],
        0x09 => &[TYPE_ROW, ANY_TYPE],
        0x0A => &[Row(3, &[0x02, 0x01, 0x1A, 0x06, 0x1B]), Text, Blob],
        0x0B => &[Fixed(2), Row(2, &[0x04, 0x08, 0x17]), Blob],
        0x0C => &[ATTRIBUTE_OWNER, Row(3, &[0x06, 0x0A]), Blob],
        0x0D => &[Row(1, &[0x04, 0x08]), Blob],
        0x0E => &[Fixed(2), Row(2, &[0x02, 0x06, 0x20]), Blob],
        0x0F => &[Fixed(6), TYPE_ROW],
        0x10 | 0x1D => &[Fixed(4), FIELD_ROW],
        0x11 | 0x1B => &[Blob],
        0x12 => &[TYPE_ROW, Row(0, &[0x14])],
        0x14 => &[Fixed(2), Text, ANY_TYPE],
        0x15 => &[TYPE_ROW, Row(0, &[0x17])],
        0x18 => &[Fixed(2), METHOD_ROW, Row(1, &[0x14, 0x17])],
        0x19 => &[TYPE_ROW, ANY_METHOD, ANY_METHOD],
        0x1A => &[Text],
        0x1C => &[Fixed(2), Row(1, &[0x04, 0x06]), Text, Row(0, &[0x1A])],
        0x20 => &[Fixed(16), Blob, Text, Text],
        0x23 => &[Fixed(12), Blob, Text, Text, Blob],
        0x26 => &[Fixed(4), Text, Blob],
        0x27 => &[Fixed(8), Text, Text, IMPLEMENTATION],
        0x28 => &[Fixed(8), Text, IMPLEMENTATION],
        NESTED_TYPE => &[TYPE_ROW, TYPE_ROW],
        DOCUMENT => &[Blob, Guid, Blob, Guid],
        METHOD_LINES => &[Row(0, &[0x30]), Blob],
        _ => &[],
    }
}

pub struct Metadata<'a> {
    texts: &'a [u8],
    blobs: &'a [u8],
    /// A bit for each heap whose offsets take four bytes.
    wide_heaps: u64,
    counts: [usize; 64],
    /// Each table's rows, and the size of one.
    tables: [(&'a [u8], usize); 64],
}

/// The stream with this name.
pub fn stream<'a>(root: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    let version_bytes = u32_at(root, 12).filter(|_| root.starts_with(b"BSJB"))? as usize;
    let mut headers = root.get(18..)?.get(version_bytes..)?;
    for _ in 0..take(&mut headers, 2)? {
        let (offset, size, name) = (take(&mut headers, 4)?, take(&mut headers, 4)?, text_at(headers, 0)?);
        if name == wanted {
            return root.get(offset as usize..)?.get(..size as usize);
        }
        headers = headers.get((name.len() + 1).next_multiple_of(4)..)?;
    }
    None
}

/// A number of one, two or four bytes, with how many bits it could have held.
fn compressed_with_bits(input: &mut &[u8]) -> Option<(u32, u32)> {
    let (width, bits) = [(1, 7), (2, 14), (4, 29)].get(input.first()?.leading_ones() as usize).copied()?;
    let all = input.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
    Some((all & ((1 << bits) - 1), bits))
}

pub fn compressed(input: &mut &[u8]) -> Option<u32> {
    compressed_with_bits(input).map(|(value, _)| value)
}

/// Its sign is rotated into the lowest bit.
pub fn compressed_signed(input: &mut &[u8]) -> Option<i32> {
    compressed_with_bits(input).map(|(value, bits)| (value >> 1) as i32 - ((value & 1) << (bits - 1)) as i32)
}

impl<'a> Metadata<'a> {
    pub fn parse(root: &'a [u8]) -> Option<Self> {
        let mut input = stream(root, "#~")?;
        let header = input.split_off(..24)?;
        let (wide_heaps, present) = (number(header, 6, 1)?, number(header, 8, 8)?);
        let (texts, blobs) = (stream(root, "#Strings")?, stream(root, "#Blob").unwrap_or_default());
        let mut this = Self { texts, blobs, wide_heaps, counts: [0; 64], tables: [(&[], 0); 64] };
        let present = (0..64).filter(|table| present >> table & 1 != 0);
        for table in present.clone() {
            this.counts[table] = take(&mut input, 4)? as usize;
        }
        for table in present.take_while(|&table| !columns(table).is_empty()) {
            let size: usize = columns(table).iter().map(|&column| this.width(column)).sum();
            this.tables[table] = (input.split_off(..size.checked_mul(this.counts[table])?)?, size);
        }
        // Without it, nested types would get wrong names.
        (this.counts[NESTED_TYPE] == 0 || this.tables[NESTED_TYPE].1 > 0).then_some(this)
    }

    fn width(&self, column: Column) -> usize {
        let is_wide = match column {
            Fixed(bytes) => return bytes,
            Text => self.wide_heaps & 1 != 0,
            Guid => self.wide_heaps & 2 != 0,
            Blob => self.wide_heaps & 4 != 0,
            Row(bits, tables) => {
                tables.iter().any(|&table| self.counts[usize::from(table)] >> (16 - bits) > 0)
            }
        };
        if is_wide { 4 } else { 2 }
    }

    pub fn cell(&self, table: usize, row: usize, column: usize) -> Option<usize> {
        let ((rows, size), columns) = (self.tables[table], columns(table));
        let before: usize = columns[..column].iter().map(|&column| self.width(column)).sum();
        number(rows, row.checked_sub(1)?.checked_mul(size)? + before, self.width(columns[column]))
            .map(|at| at as usize)
    }

    fn text(&self, table: usize, row: usize, column: usize) -> Option<&'a str> {
        text_at(self.texts, self.cell(table, row, column)?)
    }

    pub fn blob(&self, offset: usize) -> Option<&'a [u8]> {
        let mut rest = self.blobs.get(offset..)?;
        let length = compressed(&mut rest)?;
        rest.get(..length as usize)
    }

    /// The last row whose cell is at most `value`, in a table that is sorted by that column.
    fn last_up_to(&self, table: usize, column: usize, value: usize) -> usize {
        leading(self.counts[table], |index| {
            self.cell(table, index + 1, column).is_some_and(|cell| cell <= value)
        })
    }

    /// `Namespace.Outer+Inner.Method`, as the runtime's events spell it.
    pub fn method_name(&self, row: u32) -> Option<String> {
        let mut name = format!(".{}", self.text(METHOD, row as usize, 1)?);
        let mut owner = self.last_up_to(TYPE, 5, row as usize);
        for _ in 0..MAX_NESTING {
            name.insert_str(0, self.text(TYPE, owner, 1)?);
            let space = self.text(TYPE, owner, 2)?;
            if !space.is_empty() {
                name = format!("{space}.{name}");
            }
            let nesting = self.last_up_to(NESTED_TYPE, 0, owner);
            if self.cell(NESTED_TYPE, nesting, 0) != Some(owner) {
                return Some(name);
            }
            name.insert(0, '+');
            owner = self.cell(NESTED_TYPE, nesting, 1)?;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples of ECMA-335, II.23.2.
    #[test]
    fn compressed_numbers_read_as_the_standard_shows() {
        let unsigned: [&[u8]; 4] = [&[0x7F], &[0xAE, 0x57], &[0xC0, 0, 0x40, 0], &[0xE0, 0, 0, 0]];
        assert_eq!(
            unsigned.map(|mut bytes| compressed(&mut bytes)),
            [Some(0x7F), Some(0x2E57), Some(0x4000), None]
        );
        let signed: [&[u8]; 4] = [&[0x06], &[0x7B], &[0x80, 0x01], &[0xC0, 0, 0, 1]];
        assert_eq!(
            signed.map(|mut bytes| compressed_signed(&mut bytes).unwrap()),
            [3, -3, -8192, -268_435_456]
        );
    }
}
