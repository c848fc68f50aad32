//! A .sift file without its compression and checksums, which no mutation would survive.
//!
//! In this form a chunk is its kind, a u16 length and its payload.

use tracesift_trace::sift::MAGIC;

const FILE_HEADER_LEN: usize = 12;
/// A zstd frame with a window of 128 KiB, and no checksum.
const FRAME_HEADER: [u8; 6] = [0x28, 0xB5, 0x2F, 0xFD, 0, 0x38];

/// Chunks that are too long for the form are left out.
pub fn unpack(file: &[u8]) -> Vec<u8> {
    let (mut rest, mut plain) = (&file[FILE_HEADER_LEN..], Vec::new());
    while let Some((header, after)) = rest.split_first_chunk::<16>() {
        let stored;
        (stored, rest) = after.split_at(u32::from_le_bytes(header.as_chunks().0[1]) as usize);
        let payload = zstd::decode_all(stored).unwrap();
        if let Ok(length) = u16::try_from(payload.len()) {
            plain.extend([&header[..4], &length.to_le_bytes(), &payload].concat());
        }
    }
    plain
}

pub fn pack(version: u32, mut plain: &[u8]) -> Vec<u8> {
    let mut file = [&MAGIC[..], &version.to_le_bytes()].concat();
    while let Some((&[ref kind @ .., low, high], after)) = plain.split_first_chunk::<6>() {
        let payload;
        (payload, plain) = after.split_at(after.len().min(u16::from_le_bytes([low, high]).into()));
        let last_raw_block = (payload.len() as u32) << 3 | 1;
        let stored = [&FRAME_HEADER[..], &last_raw_block.to_le_bytes()[..3], payload].concat();
        let header =
            [*kind, (stored.len() as u32).to_le_bytes(), (payload.len() as u32).to_le_bytes()].concat();
        let checksum = crc32fast::hash(&[&header[..], &stored].concat());
        file.extend([&header[..], &checksum.to_le_bytes(), &stored].concat());
    }
    file
}
