//! Unwinds copied stacks from ELF unwind tables, on any host.
//!
//! A frame is taken only on evidence: an unwind table, or else the code itself or a frame pointer, with a
//! return address that follows a call. Where none leads on, the stack is marked truncated.

mod architecture;
mod capture;
mod forward;
mod image;
mod instructions;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod real_code_tests;
mod rule;
mod shortcut;
mod tables;
mod unwinder;
mod walk;
mod x86_64;

pub use architecture::Architecture;
pub use capture::{Capture, Piece, Registers};
pub use image::{build_id, pe_code_bias};
pub use unwinder::{ReadCode, Unwinder};
