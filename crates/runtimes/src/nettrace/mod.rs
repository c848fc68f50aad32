//! The .nettrace format of .NET's EventPipe, versions 4 to 6: as a file, or as it comes from a process.

mod blocks;
mod decoder;
mod file;
mod metadata;
mod methods;
mod stream;

use std::io;

pub use self::decoder::Decoder;
pub use self::file::read;
pub use self::metadata::Role;
pub use self::stream::Item;

pub const MAGIC: &[u8] = b"Nettrace";

#[derive(Debug, thiserror::Error)]
pub enum NettraceError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its .nettrace header is cut or damaged; copy or record it again")]
    NoHeader,
    #[error("it has .nettrace version {0}, and this tracesift reads 4 to 6; install a newer tracesift")]
    Version(u32),
}
