//! The .sift file, as `docs/sift-format.md` describes it.

mod chunk;
mod columns;
mod definitions;
mod locations;
mod reader;
mod records;
mod stacks;
mod version_1;
mod writer;

pub use chunk::{Chunk, ChunkKind, MAX_CHUNK_BYTES};
pub use reader::{ReadError, read, read_more};
pub use records::encode_records;
pub use writer::{Writer, write};

/// The first bytes of every .sift file. The line ends show a transfer that took it for text.
pub const MAGIC: [u8; 8] = *b"\x89SIFT\r\n\n";

/// The version that is written, and the newest that can be read.
pub const VERSION: u32 = 2;

/// The last chunk of a finished file.
const DONE: ChunkKind = *b"DONE";
