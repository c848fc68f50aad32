//! The commands that examine recorded calls.

pub mod convert;
pub mod exceptions;
pub mod frames;
mod input;
pub mod methods;
pub mod show;
