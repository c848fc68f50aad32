//! DebugTools' XML export. It has no times, exceptions, or names of parameters and fields.

mod export;
mod import;
mod values;

pub use export::export;
pub use import::{import, is_export};
