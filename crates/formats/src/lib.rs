//! Opens every file that tracesift reads, and writes its exports.

pub mod export;
