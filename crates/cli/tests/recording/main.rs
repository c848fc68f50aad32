//! The recording commands on Linux, through the executable.
#![cfg(target_os = "linux")]

mod attach;
mod background;
mod built_in;
mod emulate;
mod etwprof;
mod full_disk;
mod interruptions;
mod launch;
mod outputs;
mod support;
mod users;
