//! Unwinds copied stacks from ELF unwind tables, on any host.
//!
//! A frame is taken only on evidence: an unwind table, or a frame pointer whose return address follows
//! a call. Where neither leads on, the stack is marked truncated.

mod architecture;
mod capture;
mod image;
mod instructions;
mod rule;
mod tables;
mod unwinder;
mod walk;

pub use architecture::Architecture;
pub use capture::{Capture, Piece, Registers};
pub use image::build_id;
pub use unwinder::{ReadCode, Unwinder};
