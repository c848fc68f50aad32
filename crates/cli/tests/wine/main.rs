//! Runs the unmodified Windows executable under Wine, with the stand-in for ETW that is in `standin/`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod background;
mod custom;
mod desktop;
mod errors;
mod etwprof;
mod launch;
mod machine;
mod reading;
mod replay;
mod sessions;
