//! Reads an XPRESS stream.

use std::hint::select_unpredictable as select;

use super::MIN_MATCH;
use crate::bytes::{Fields, at};

/// Bytes past the expanded length that [`expand`] may overwrite.
pub const SLACK: usize = MOST_LITERALS + BLOCK;

const MOST_LITERALS: usize = 32;
/// Nearly every match is this short, and is copied as one block.
const BLOCK: usize = 64;
/// The length at which the nibble and the byte are full, and a whole number follows.
const ESCAPE: usize = MIN_MATCH + 7 + 15 + 255;
const NO_NIBBLE: usize = 16;

/// Expands `input` into `output`, which has room for `limit` bytes and [`SLACK`]. Returns the length,
/// which falls short for a cut stream, or `None` for a stream that is invalid or exceeds `limit`.
pub fn expand(input: &[u8], output: &mut [u8], limit: usize) -> Option<usize> {
    let output = &mut output[..limit + SLACK];
    let (mut rest, mut written, mut spare_nibble) = (input, 0, NO_NIBBLE);
    let mut padded = [0; MOST_LITERALS + 4];
    'stream: while let Some((word, items)) = rest.split_first_chunk() {
        rest = items;
        // The 1 after the flags ends the last run of literals.
        let (mut flags, mut used) = (u64::from(u32::from_le_bytes(*word).reverse_bits()) | 1 << 32, 0);
        loop {
            let next = flags.trailing_zeros() as usize;
            let literals = (next - used).min(MOST_LITERALS);
            (flags, used) = (flags & (flags - 1), next + 1);
            let ahead = rest.first_chunk().unwrap_or_else(|| pad(rest, &mut padded));
            let room = output.get_mut(..written + SLACK)?;
            room[written..written + MOST_LITERALS].copy_from_slice(&ahead[..MOST_LITERALS]);
            if flags == 0 {
                let literals = literals.min(rest.len());
                (rest, written) = (&rest[literals..], written + literals);
                break;
            }

            let (distance, mut length, match_len) =
                read_match(&ahead[literals..literals + 4], &mut spare_nibble);
            let Some(after) = rest.get(literals + match_len..) else {
                written += literals.min(rest.len());
                break 'stream;
            };
            (rest, written) = (after, written + literals);
            let from = written.checked_sub(distance)?;
            if length <= distance.min(BLOCK) {
                let block: [u8; BLOCK] = at(room, from);
                room[written..written + BLOCK].copy_from_slice(&block);
            } else {
                if length == ESCAPE {
                    let Some(whole) = read_whole_length(rest) else { break 'stream };
                    (length, rest) = whole;
                }
                limit.checked_sub(written)?.checked_sub(length)?;
                copy_match(output, written, distance, length);
            }
            written += length;
        }
    }
    (written <= limit).then_some(written)
}

#[cold]
fn pad<'a, const N: usize>(end: &[u8], room: &'a mut [u8; N]) -> &'a [u8; N] {
    room[..end.len()].copy_from_slice(end);
    room
}

/// The distance, the length, and the bytes that they took. It has no branch, as none could be predicted.
#[inline(always)]
fn read_match(bytes: &[u8], spare_nibble: &mut usize) -> (usize, usize, usize) {
    let token = usize::from(u16::from_le_bytes(at(bytes, 0)));
    let (third, fourth) = (usize::from(bytes[2]), usize::from(bytes[3]));
    let (bits, is_first) = (token & 7, *spare_nibble == NO_NIBBLE);
    let (nibble, byte) = (select(is_first, third & 15, *spare_nibble), select(is_first, fourth, third));
    let (has_nibble, has_byte) = (bits == 7, bits + nibble == 7 + 15);
    *spare_nibble = select(has_nibble, select(is_first, third >> 4, NO_NIBBLE), *spare_nibble);
    let length = MIN_MATCH + bits + select(has_nibble, nibble, 0) + select(has_byte, byte, 0);
    ((token >> 3) + 1, length, 2 + usize::from(has_nibble & is_first) + usize::from(has_byte))
}

fn read_whole_length(input: &[u8]) -> Option<(usize, &[u8])> {
    let mut input = Fields::new(input);
    let length = match input.u16()? {
        0 => input.u32()? as usize,
        length => length.into(),
    };
    Some((length + MIN_MATCH, input.rest))
}

#[cold]
#[inline(never)]
fn copy_match(output: &mut [u8], to: usize, distance: usize, length: usize) {
    let from = to - distance;
    if distance >= 32 || distance >= length {
        let mut done = 0;
        loop {
            output.copy_within(from + done..from + done + 32, to + done);
            done += 32;
            if done >= length {
                break;
            }
        }
    } else if distance >= 8 {
        (0..length).step_by(8).for_each(|done| output.copy_within(from + done..from + done + 8, to + done));
    } else {
        (0..length).for_each(|done| output[to + done] = output[from + done]);
    }
}
