//! The "plain LZ77" variant of XPRESS, from Microsoft's MS-XCA specification.
//!
//! A word of 32 flags, used from the top, says which of the next items are literal bytes (0) and which
//! are matches (1). A match is 13 bits of distance and 3 of length; longer lengths go on in a nibble that
//! shares its byte with the next such match, then in a byte, then in a whole number.

use std::hint::select_unpredictable as select;

use crate::bytes::{Fields, at};

/// Bytes past the expanded length that [`expand`] may overwrite.
pub const SLACK: usize = MOST_LITERALS + BLOCK;

const WINDOW: usize = 1 << 13;
const MIN_MATCH: usize = 3;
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
            let ahead = rest.first_chunk().unwrap_or_else(|| {
                std::hint::cold_path();
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            });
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
                std::hint::cold_path();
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

const HASH_BITS: u32 = 14;
/// How many earlier places with the same hash are compared.
const PROBES: usize = 4;
/// Of a long match, only this many positions at each end are entered in the tables.
const ENTERED: usize = 8;

/// A greedy compressor with hash chains. Positions are kept modulo 65,536, and every candidate is
/// compared, so a stale entry costs only a probe.
pub struct Compressor {
    newest: Box<[u16; 1 << HASH_BITS]>,
    previous: Box<[u16; WINDOW]>,
}

impl Default for Compressor {
    fn default() -> Self {
        Self { newest: Box::new([0; 1 << HASH_BITS]), previous: Box::new([0; WINDOW]) }
    }
}

impl Compressor {
    /// Replaces the content of `output`.
    pub fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) {
        self.newest.fill(0);
        self.previous.fill(0);
        let mut items = Items::new(output);
        // Hashing reads four bytes.
        let hashable = input.len().saturating_sub(3);
        let mut position = 0;
        while position < hashable {
            let (distance, length) = self.longest_match(input, position);
            if length < MIN_MATCH {
                items.literal(input[position]);
                position += 1;
                continue;
            }
            items.copy(distance, length);
            let end = (position + length).min(hashable);
            let head_end = (position + ENTERED).min(end);
            for inside in (position + 1..head_end).chain(end.saturating_sub(ENTERED).max(head_end)..end) {
                self.enter(input, inside);
            }
            position += length;
        }
        input[position..].iter().for_each(|&byte| items.literal(byte));
        items.finish();
    }

    /// Enters a position, and returns the one before it with the same hash.
    #[inline]
    fn enter(&mut self, input: &[u8], position: usize) -> u16 {
        let three_bytes = u32::from_le_bytes(at(input, position)) << 8;
        let hash = three_bytes.wrapping_mul(0x9E37_79B1) >> (32 - HASH_BITS);
        let candidate = std::mem::replace(&mut self.newest[hash as usize], position as u16);
        self.previous[position % WINDOW] = candidate;
        candidate
    }

    #[inline]
    fn longest_match(&mut self, input: &[u8], position: usize) -> (usize, usize) {
        let mut candidate = self.enter(input, position);
        // The longest length that a 16-bit field can say.
        let ahead = &input[position..input.len().min(position + 0xFFFF)];
        let mut best = (0, 0);
        for _ in 0..PROBES {
            let distance = usize::from((position as u16).wrapping_sub(candidate));
            if distance == 0 || distance > WINDOW.min(position) {
                break;
            }
            let length = common_length(&input[position - distance..], ahead);
            if length > best.1 {
                best = (distance, length);
            }
            candidate = self.previous[usize::from(candidate) % WINDOW];
        }
        best
    }
}

#[inline]
fn common_length(earlier: &[u8], ahead: &[u8]) -> usize {
    let mut length = 0;
    for (a, b) in earlier.as_chunks().0.iter().zip(ahead.as_chunks().0) {
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + earlier[length..].iter().zip(&ahead[length..]).take_while(|(a, b)| a == b).count()
}

/// Writes items with their flag words.
struct Items<'a> {
    output: &'a mut Vec<u8>,
    /// The flags so far, behind a leading 1.
    flags: u64,
    flags_at: usize,
    spare_nibble_at: Option<usize>,
}

impl<'a> Items<'a> {
    fn new(output: &'a mut Vec<u8>) -> Self {
        output.clear();
        output.extend_from_slice(&[0; 4]);
        Self { output, flags: 1, flags_at: 0, spare_nibble_at: None }
    }

    #[inline]
    fn literal(&mut self, byte: u8) {
        self.output.push(byte);
        self.flag(0);
    }

    #[inline]
    fn copy(&mut self, distance: usize, length: usize) {
        let length = length - MIN_MATCH;
        self.output.extend_from_slice(&(((distance - 1) << 3 | length.min(7)) as u16).to_le_bytes());
        if length >= 7 {
            let nibble = (length - 7).min(15) as u8;
            if let Some(shared) = self.spare_nibble_at.take() {
                self.output[shared] |= nibble << 4;
            } else {
                self.spare_nibble_at = Some(self.output.len());
                self.output.push(nibble);
            }
        }
        if length >= 22 {
            self.output.push((length - 22).min(255) as u8);
        }
        if length >= 22 + 255 {
            self.output.extend_from_slice(&(length as u16).to_le_bytes());
        }
        self.flag(1);
    }

    #[inline]
    fn flag(&mut self, bit: u64) {
        self.flags = self.flags << 1 | bit;
        if self.flags >> 32 != 0 {
            self.store_flags(self.flags);
            (self.flags, self.flags_at) = (1, self.output.len());
            self.output.extend_from_slice(&[0; 4]);
        }
    }

    fn store_flags(&mut self, flags: u64) {
        self.output[self.flags_at..][..4].copy_from_slice(&(flags as u32).to_le_bytes());
    }

    /// The unused flags are set: a match that the input has no room for ends the stream.
    fn finish(mut self) {
        let unused = 32 - self.flags.ilog2();
        self.store_flags(self.flags << unused | ((1 << unused) - 1));
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn expanded(input: &[u8], limit: usize) -> Option<Vec<u8>> {
        let mut output = vec![0; limit + SLACK];
        expand(input, &mut output, limit).map(|length| output[..length].to_vec())
    }

    #[test]
    fn the_example_of_the_specification_expands() {
        let packed = [0xFF, 0xFF, 0xFF, 0x1F, b'a', b'b', b'c', 0x17, 0x00, 0x0F, 0xFF, 0x26, 0x01];
        assert_eq!(expanded(&packed, 300), Some(b"abc".repeat(100)));
        assert_eq!(expanded(&packed, 299), None);
    }

    proptest! {
        #![proptest_config(tracesift_testkit::seeded(200))]

        #[test]
        fn compressed_bytes_expand_to_themselves(
            runs in vec((vec(prop_oneof![0..3u8, any::<u8>()], 0..50), prop_oneof![9 => 1..6usize, 1 => 1..3000usize]), 0..30),
            cut in any::<prop::sample::Index>(),
        ) {
            let input: Vec<u8> = runs.iter().flat_map(|(bytes, count)| bytes.repeat(*count)).collect();
            let mut packed = Vec::new();
            Compressor::default().compress(&input, &mut packed);
            prop_assert!(expanded(&packed, input.len()).unwrap() == input);
            let part = expanded(&packed[..cut.index(packed.len())], input.len()).unwrap();
            prop_assert!(input.starts_with(&part));
        }

        #[test]
        fn arbitrary_bytes_stay_within_the_limit(input in vec(prop_oneof![0..3u8, any::<u8>()], 0..200), limit in 0..500usize) {
            prop_assert!(expanded(&input, limit).is_none_or(|output| output.len() <= limit));
        }
    }
}
