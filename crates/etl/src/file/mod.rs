//! The .etl container: a chain of buffers, each with records of one processor.

mod buffer;
mod cursor;
mod digest;
mod index;
mod input;
mod load;
mod pool;
mod reader;
mod writer;
pub mod xpress;

pub use cursor::Pass;
pub use digest::{Digest, Kept};
pub use index::{Damage, is_etl};
pub use input::Input;
pub use reader::{ReadError, Reader};
pub use writer::Writer;
