//! Names every address of real builds, and compares with `llvm-symbolizer`.
#![cfg(target_os = "linux")]

mod damaged;
mod debug_files;
mod elf;
mod pe;
mod support;
