//! Records programs on the real runtimes, and checks their names and stacks.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[allow(dead_code, reason = "shared with the tests of call tracing")]
#[path = "../dotnet/support.rs"]
mod clr;
#[allow(dead_code, reason = "shared with the tests of native programs")]
#[path = "../truth/support.rs"]
mod native;

mod channel;
mod dotnet;
mod event_pipe;
mod go;
mod listings;
mod precompiled;
mod scripts;
mod support;
