#!/usr/bin/env bash
# rustfmt, and clippy for Linux and Windows.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"
cd "$(dirname "$0")/../.."

clippy() {
    cargo clippy --quiet --locked "$@" -- -D warnings
}

cargo fmt --all --check
clippy --workspace --all-targets
# shellcheck source=/dev/null
. "$tools/windows/env.sh"
clippy --config scripts/windows.toml --target x86_64-pc-windows-msvc --workspace --all-targets

# The fuzz targets are a workspace of their own.
cp Cargo.lock fuzz
cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --quiet --manifest-path fuzz/Cargo.toml --target-dir "${CARGO_TARGET_DIR:-target}/fuzz" -- -D warnings
