//! Finds the buffers of a file, and steps over what is not one.

use std::io;

use super::buffer::{BufferHeader, HEADER_LEN, MAX_LEN};
use super::input::Input;
use crate::decode::hook;
use crate::header::{Header, MODE_CIRCULAR};

/// Windows' limit is 2,560.
const MAX_PROCESSORS: u16 = 4096;

/// What could not be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// Buffers that were skipped, wholly or in part.
    pub buffers: u64,
    pub bytes: u64,
    /// Buffers that the header counts and that lie past the end of the file.
    pub missing_buffers: u64,
    /// The file ends before its last buffer does.
    pub cut: bool,
}

impl Damage {
    /// One sentence for the user, if anything is damaged.
    pub fn describe(&self) -> Option<String> {
        let Self { buffers, bytes, missing_buffers, cut } = *self;
        let state = if cut { "cut short" } else { "damaged" };
        let missing = if missing_buffers > 0 {
            format!(", and {missing_buffers} more are missing")
        } else {
            String::new()
        };
        let text = match buffers {
            0 => format!("The .etl file is {state}: {missing_buffers} of its buffers are missing."),
            _ => format!(
                "The .etl file is {state}: {bytes} bytes were skipped in {buffers} of its buffers{missing}."
            ),
        };
        (cut || buffers > 0).then_some(text)
    }

    pub(super) fn skip(&mut self, bytes: u64) {
        self.buffers += 1;
        self.bytes += bytes;
    }
}

/// Whether a file that starts with these bytes is an .etl. 80 are enough.
pub fn is_etl(start: &[u8]) -> bool {
    start.split_first_chunk().is_some_and(|(buffer, record)| {
        let [low, high] = hook::HEADER.to_le_bytes();
        BufferHeader::parse(buffer).is_consistent(MAX_LEN)
            && matches!(record, [_, _, 1 | 2, 0xC0, _, _, opcode, group, ..] if (*opcode, *group) == (low, high))
    })
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub offset: u64,
    /// The bytes that the file has of it: fewer than the header's size if it is cut.
    pub stored: u32,
    pub header: BufferHeader,
}

#[derive(Debug)]
pub(super) struct Index {
    /// The first buffer alone, then the buffers of each processor, oldest first.
    pub streams: Vec<Vec<Place>>,
    pub damage: Damage,
}

pub(super) fn build(input: &dyn Input, first: Place, header: &Header) -> io::Result<Index> {
    let size = input.size()?;
    let limit = header.buffer_size.clamp(first.header.size, MAX_LEN);
    let mut damage = Damage { cut: first.stored < first.header.size, ..Damage::default() };
    let mut places: Vec<Place> = Vec::new();
    let mut offset = u64::from(first.header.size);
    let mut search_from = offset;
    while offset < size {
        let mut bytes = [0; HEADER_LEN];
        if size - offset < HEADER_LEN as u64 {
            damage.skip(size - offset);
            damage.cut = true;
            break;
        }
        input.read_into(offset, &mut bytes)?;
        let buffer = BufferHeader::parse(&bytes);
        if buffer.is_consistent(limit) && buffer.cpu < MAX_PROCESSORS {
            let stored = u64::from(buffer.size).min(size - offset) as u32;
            damage.cut |= stored < buffer.size;
            places.push(Place { offset, stored, header: buffer });
            // The fault may lie in this buffer's size, so a search starts inside it.
            search_from = offset + HEADER_LEN as u64;
            offset += u64::from(buffer.size);
            continue;
        }
        let next = search(input, search_from, size, limit)?;
        // A file of a fixed size has unused room after its buffers.
        let unused = next.is_none()
            && bytes == [0; HEADER_LEN]
            && places.len() as u64 + 1 >= header.buffers_written.into();
        let next = next.unwrap_or(size);
        if !unused {
            damage.skip(next.saturating_sub(offset));
        }
        search_from = next + 1;
        offset = next;
    }
    let found = 1 + places.len() as u64 + damage.buffers;
    let circular = header.mode & MODE_CIRCULAR != 0;
    if !circular && (damage.cut || damage.buffers == 0) {
        damage.missing_buffers = u64::from(header.buffers_written).saturating_sub(found);
        damage.cut |= damage.missing_buffers > 0;
    }
    places.sort_by_key(|place| (place.header.cpu, if circular { place.header.sequence } else { 0 }));
    let by_processor = places.chunk_by(|a, b| a.header.cpu == b.header.cpu).map(<[Place]>::to_vec);
    Ok(Index { streams: [vec![first]].into_iter().chain(by_processor).collect(), damage })
}

/// The offset of the next bytes that look like a data buffer in every respect.
fn search(input: &dyn Input, mut from: u64, size: u64, limit: u32) -> io::Result<Option<u64>> {
    let mut window = vec![0; 1 << 14];
    while size.saturating_sub(from) >= HEADER_LEN as u64 {
        window.truncate((size - from).min(1 << 14) as usize);
        input.read_into(from, &mut window)?;
        let convincing = |bytes: &[u8; HEADER_LEN]| {
            let buffer = BufferHeader::parse(bytes);
            buffer.saved_end == buffer.end
                && buffer.is_consistent(limit)
                && (buffer.is_compressed() || buffer.size == limit)
                && buffer.state < 8
                && buffer.kind < 8
                && buffer.cpu < MAX_PROCESSORS
        };
        if let Some(position) = window.array_windows().position(convincing) {
            return Ok(Some(from + position as u64));
        }
        from += (window.len() - HEADER_LEN + 1) as u64;
    }
    Ok(None)
}
