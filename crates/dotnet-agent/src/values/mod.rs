//! Copies arguments, results and fields out of the runtime's memory.
//!
//! `types` learns how classes are laid out, `structs` which class a signature means, `placement` where
//! the calling convention puts each argument,
//! `plan` keeps both for a method, and `capture` writes what it finds there.

mod capture;
mod loaded;
mod memory;
mod placement;
mod plan;
mod shape;
mod structs;
mod types;

pub use capture::*;
pub use loaded::Origin;
pub use placement::{Frame, Registers};
pub use plan::*;
pub use shape::*;
pub use types::*;
