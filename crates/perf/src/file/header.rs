//! The sections of a perf.data file. In pipe mode there are none, and records say the same.

use std::io::{Read, Seek, SeekFrom};

use super::bytes::Bytes;
use super::description::Description;
use super::{BIG_ENDIAN_MAGIC, ReadError};

const PIPE_HEADER_LEN: u64 = 16;
const HEADER_LEN: u64 = 104;
const SECTION_LEN: usize = 16;
const DIRECTORY_FORMAT: u64 = 24;

pub struct Header {
    pub description: Description,
    /// `None` if the records run to the end of the file.
    pub data_bytes: Option<u64>,
    /// The recorder finished the file, and the sections at its end are there.
    pub is_whole: bool,
}

struct Sections<R> {
    input: R,
    file_len: u64,
    /// Sections do not overlap, so together they are no longer than the file.
    bytes_left: u64,
}

impl<R: Read + Seek> Sections<R> {
    fn at(&mut self, offset: u64, length: u64) -> Option<Vec<u8>> {
        offset.checked_add(length).filter(|&end| end <= self.file_len)?;
        self.bytes_left = self.bytes_left.checked_sub(length)?;
        let mut bytes = vec![0; length.try_into().ok()?];
        self.input.seek(SeekFrom::Start(offset)).and_then(|_| self.input.read_exact(&mut bytes)).ok()?;
        Some(bytes)
    }

    /// The section whose offset and length come next in `place`.
    fn next(&mut self, place: &mut Bytes<'_>) -> Option<Vec<u8>> {
        self.at(place.u64()?, place.u64()?)
    }
}

/// Leaves `input` at the first record.
pub fn read(input: &mut (impl Read + Seek)) -> Result<Header, ReadError> {
    let file_len = input.seek(SeekFrom::End(0))?;
    let mut sections = Sections { input, file_len, bytes_left: file_len };
    let start = sections.at(0, PIPE_HEADER_LEN).ok_or(ReadError::NoHeader)?;
    if start.starts_with(BIG_ENDIAN_MAGIC) {
        return Err(ReadError::BigEndian);
    }
    let mut description = Description::default();
    if start.ends_with(&PIPE_HEADER_LEN.to_le_bytes()) {
        return Ok(Header { description, data_bytes: None, is_whole: true });
    }

    let rest = sections.at(PIPE_HEADER_LEN, HEADER_LEN - PIPE_HEADER_LEN).ok_or(ReadError::NoHeader)?;
    let word = |index: usize| u64::from_le_bytes(rest.as_chunks().0[index]);
    let (entry_len, data_offset, data_bytes, features) = (word(0) as usize, word(3), word(4), word(7));
    let entries =
        sections.at(word(1), word(2)).filter(|_| entry_len > SECTION_LEN && data_offset <= file_len);
    for entry in entries.ok_or(ReadError::NoHeader)?.chunks_exact(entry_len) {
        let (attributes, ids) = entry.split_at(entry_len - SECTION_LEN);
        description.add_event(attributes, &sections.next(&mut Bytes(ids)).ok_or(ReadError::NoHeader)?)?;
    }
    if features >> DIRECTORY_FORMAT & 1 != 0 {
        return Err(ReadError::Directory);
    }
    let read_features = || {
        let length = u64::from(features.count_ones()) * SECTION_LEN as u64;
        let places = sections.at(data_offset.checked_add(data_bytes)?, length)?;
        let mut places = Bytes(&places);
        for feature in (0..64).filter(|feature| features >> feature & 1 != 0) {
            description.add_feature(feature, &sections.next(&mut places)?);
        }
        Some(())
    };
    // The length of the data is written last.
    let is_whole = data_bytes > 0 && { read_features }().is_some();
    sections.input.seek(SeekFrom::Start(data_offset))?;
    Ok(Header { description, data_bytes: (data_bytes > 0).then_some(data_bytes), is_whole })
}
