//! The runtime's profiling and metadata interfaces. Slot numbers follow `corprof.idl` and `cor.h`.

mod com;
mod info;
mod metadata;
mod modules;
mod rewriting;
mod signature;

pub use com::*;
pub use info::*;
pub use metadata::*;
pub use modules::*;
pub use rewriting::*;
pub use signature::*;

pub type ClassId = usize;
pub type FunctionId = usize;
pub type ModuleId = usize;
pub type ThreadId = usize;
pub type Token = u32;

/// Locks a mutex. The agent aborts on a panic, so none is ever poisoned.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
