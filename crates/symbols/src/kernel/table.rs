//! The functions of the kernel's own image, in a form that is searched where it lies.

/// A count, that many entries by address, then the names. An entry is an offset from `_text` and where its
/// name starts, as little-endian `u32`s. The last entry only ends the one before.
pub struct Table<'a> {
    entries: &'a [[u8; 8]],
    names: &'a [u8],
}

impl<'a> Table<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let (entries, names) =
            rest.split_at_checked((u32::from_le_bytes(*count) as usize).checked_mul(8)?)?;
        Some(Self { entries: entries.as_chunks().0, names })
    }

    /// Where the kernel's own code ends.
    pub fn end(&self) -> u64 {
        self.entries.last().map_or(0, |last| fields(last).0)
    }

    pub fn name(&self, offset: u64) -> Option<&'a str> {
        let next = self.entries.partition_point(|entry| fields(entry).0 <= offset);
        let span = fields(self.entries[..next].last()?).1..fields(self.entries.get(next)?).1;
        std::str::from_utf8(self.names.get(span)?).ok().filter(|name| !name.is_empty())
    }
}

fn fields(entry: &[u8; 8]) -> (u64, usize) {
    let both = u64::from_le_bytes(*entry);
    (both & u64::from(u32::MAX), (both >> 32) as usize)
}

/// Encodes functions sorted by offset. An empty name marks code that belongs to none.
pub fn encode<'a>(functions: impl Iterator<Item = (u32, &'a str)>) -> Vec<u8> {
    let (mut bytes, mut names) = (vec![0; 4], Vec::new());
    for (offset, name) in functions {
        bytes.extend(offset.to_le_bytes());
        bytes.extend((names.len() as u32).to_le_bytes());
        names.extend(name.bytes());
    }
    let count = (bytes.len() / 8) as u32;
    bytes[..4].copy_from_slice(&count.to_le_bytes());
    bytes.append(&mut names);
    bytes
}
