//! Reads, filters and writes Windows .etl traces on any system.
//!
//! Everything takes one [`Record`] at a time, so a file and a live session share all of it:
//!
//! ```text
//! Reader ───┐                  ┌─▶ Writer (.etl)
//!           ├─▶ Filter (or not) ┤
//! Composer ─┘                  └─▶ Converter (a Trace)
//! ```

mod bytes;
mod compose;
mod convert;
pub mod decode;
mod emulate;
mod file;
mod filter;
mod header;
mod record;
pub mod schema;

pub use bytes::{Fields, Payload, Wide};
pub use compose::{Composer, Origin};
pub use convert::{Converter, Events, read_totals, read_trace};
pub use emulate::{EmulateError, Emulation, Request, Summary};
pub use file::{Damage, Digest, Input, Kept, Pass, ReadError, Reader, Writer, is_etl, xpress};
pub use filter::{Filter, LiveFilter, Selection, Survey};
pub use header::{Clock, Header};
pub use record::{Descriptor, Kind, NO_ID, Record, Records, item};

/// The element at `index`, after the table has grown to have one.
#[inline]
fn slot<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if table.len() <= index {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
