//! Compiles this crate as a shared library, which the ordinary build then embeds.
//!
//! Cargo cannot make one package's library an input of another on stable Rust, and this way the agent
//! comes along wherever the sources do.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(shared_library)");
    let output = PathBuf::from(var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("agent.bin");
    let setting = |name: &str| var(name).unwrap_or_default();
    if setting("CARGO_CFG_TARGET_ARCH") != "x86_64" {
        std::fs::write(output, []).expect("OUT_DIR is writable");
        return;
    }

    let mut rustc = Command::new(setting("RUSTC"));
    let mut flags = setting("CARGO_ENCODED_RUSTFLAGS");
    if setting("CARGO_CFG_TARGET_OS") == "linux" {
        // A library shares its host's C runtime, even when the executable has its own.
        flags = flags.replace("+crt-static", "-crt-static") + "\x1f-Ctarget-feature=-crt-static";
    }
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(["src/lib.rs", "--crate-name=tracesift_agent", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["--cfg=shared_library", "--cap-lints=allow", "--target", &setting("TARGET")]);
    rustc.args(["-Copt-level=3", "-Ccodegen-units=1", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"]);
    if let Ok(linker) = var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.arg("-o").arg(output).status().expect("rustc starts");
    assert!(status.success(), "the .NET agent did not compile");
}
