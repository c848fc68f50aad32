//! The unit of a .sift file: a kind, a checksum and a compressed payload.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use zstd::bulk::{Compressor, Decompressor};

/// Four ASCII letters.
pub type ChunkKind = [u8; 4];

/// The largest payload, before compression.
pub const MAX_CHUNK_BYTES: usize = 256 << 20;

const HEADER_BYTES: usize = 16;
const ZSTD_LEVEL: i32 = 3;
/// Long enough to pay for its own codes, and to keep a frame within the bound that a reader checks.
const LEAST_BLOCK_BYTES: usize = 1024;

thread_local! {
    // Setting a context up costs more than a small chunk does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// A chunk, held compressed. Clones share its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    kind: ChunkKind,
    plain_len: u32,
    stored: Arc<Vec<u8>>,
}

impl Chunk {
    pub fn new(kind: ChunkKind, payload: &[u8]) -> io::Result<Self> {
        Self::with_level(kind, payload, ZSTD_LEVEL)
    }

    /// As [`Chunk::new`], at a zstd level of the caller's choice.
    pub fn with_level(kind: ChunkKind, payload: &[u8], level: i32) -> io::Result<Self> {
        Self::compress(kind, payload, &[], level)
    }

    /// As [`Chunk::new`], for a payload whose statistics change at these offsets.
    pub(super) fn of_parts(kind: ChunkKind, payload: &[u8], ends: &[usize]) -> io::Result<Self> {
        Self::compress(kind, payload, ends, ZSTD_LEVEL)
    }

    fn compress(kind: ChunkKind, payload: &[u8], ends: &[usize], level: i32) -> io::Result<Self> {
        if payload.len() > MAX_CHUNK_BYTES {
            return Err(io::Error::other(format!("a chunk of {} bytes is over the limit", payload.len())));
        }
        let mut stored = COMPRESSOR.with_borrow_mut(|compressor| {
            compressor.set_compression_level(level)?;
            if ends.is_empty() {
                return compressor.compress(payload);
            }
            let mut encoder = zstd::Encoder::with_context(Vec::new(), compressor.context_mut());
            encoder.set_pledged_src_size(Some(payload.len() as u64))?;
            let mut start = 0;
            for &end in ends {
                // A flush ends a block, and each block has its own codes.
                if end - start >= LEAST_BLOCK_BYTES && end < payload.len() {
                    encoder.write_all(&payload[std::mem::replace(&mut start, end)..end])?;
                    encoder.flush()?;
                }
            }
            encoder.write_all(&payload[start..])?;
            encoder.finish()
        })?;
        stored.shrink_to_fit();
        Ok(Self { kind, plain_len: payload.len() as u32, stored: stored.into() })
    }

    pub fn kind(&self) -> ChunkKind {
        self.kind
    }

    /// The bytes that it takes in a file.
    pub fn file_len(&self) -> u64 {
        (HEADER_BYTES + self.stored.len()) as u64
    }

    pub(super) fn payload_len(&self) -> u64 {
        self.plain_len.into()
    }

    pub fn payload(&self) -> io::Result<Vec<u8>> {
        DECOMPRESSOR
            .with_borrow_mut(|decompressor| decompressor.decompress(&self.stored, self.plain_len as usize))
    }

    fn header(&self) -> [[u8; 4]; 4] {
        let fields = [self.kind, (self.stored.len() as u32).to_le_bytes(), self.plain_len.to_le_bytes()];
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(fields.as_flattened());
        checksum.update(&self.stored);
        [fields[0], fields[1], fields[2], checksum.finalize().to_le_bytes()]
    }

    pub(super) fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(self.header().as_flattened())?;
        out.write_all(&self.stored)
    }

    /// Fails with `UnexpectedEof` where the input is cut, and with `InvalidData` where it is damaged.
    pub(super) fn read_from(input: &mut impl Read) -> io::Result<Self> {
        let mut header = [[0; 4]; 4];
        input.read_exact(header.as_flattened_mut())?;
        let (stored_len, plain_len) = (u32::from_le_bytes(header[1]) as usize, u32::from_le_bytes(header[2]));
        if plain_len as usize > MAX_CHUNK_BYTES
            || stored_len > zstd::zstd_safe::compress_bound(plain_len as usize)
        {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut stored = Vec::with_capacity(stored_len.min(4 << 20));
        if input.take(stored_len as u64).read_to_end(&mut stored)? < stored_len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let chunk = Self { kind: header[0], plain_len, stored: stored.into() };
        if chunk.header() == header { Ok(chunk) } else { Err(ErrorKind::InvalidData.into()) }
    }
}
