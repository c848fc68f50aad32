//! Writes an XPRESS stream.

use super::MIN_MATCH;
use crate::bytes::at;

const WINDOW: usize = 1 << 13;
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
