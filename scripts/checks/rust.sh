#!/usr/bin/env bash
# rustfmt, and clippy for Linux on x86-64, for Windows, and for Linux on Arm.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"
cd "$(dirname "$0")/../.."

clippy() {
    cargo clippy --quiet --locked "$@" -- -D warnings
}

cargo fmt --all --check
clippy --workspace --all-targets
(
    # shellcheck source=/dev/null
    . "$tools/windows/env.sh"
    clippy --config scripts/windows.toml --target x86_64-pc-windows-msvc --workspace --all-targets
)
arm=$tools/std-aarch64-$(rustc -V | cut -d' ' -f2)
[[ ! -d $arm ]] || export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS=--sysroot=$arm
CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    clippy --config scripts/windows.toml --target aarch64-unknown-linux-gnu --package tracesift
