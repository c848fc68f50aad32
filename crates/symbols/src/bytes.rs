//! Checked reads of little-endian numbers and of texts.

/// The number of `width` bytes at `offset`.
pub fn number(data: &[u8], offset: usize, width: usize) -> Option<u64> {
    Some(data.get(offset..)?.get(..width)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

pub fn u32_at(data: &[u8], offset: usize) -> Option<u32> {
    data.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// Reads a number, and moves past it.
pub fn take(data: &mut &[u8], width: usize) -> Option<u64> {
    number(data.split_off(..width)?, 0, width)
}

/// The UTF-8 text at `offset`, which a zero ends.
pub fn text_at(data: &[u8], offset: usize) -> Option<&str> {
    std::ffi::CStr::from_bytes_until_nul(data.get(offset..)?).ok()?.to_str().ok()
}

/// How many of `count` rows pass a test that only the first ones pass.
pub fn leading(count: usize, passes: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if passes(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}
