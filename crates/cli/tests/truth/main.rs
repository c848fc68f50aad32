//! Records programs whose profiles are known, and compares.
#![cfg(target_os = "linux")]

mod counters;
mod events;
mod real_programs;
mod stacks;
mod support;
mod targets;
mod waits;
