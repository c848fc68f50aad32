#!/usr/bin/env bash
# The linters for shell, Python and C, and the standard library for checking the Arm build.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install shellcheck cppcheck
pip_install 'ruff==0.14.*' 'mypy==1.18.*'

target=aarch64-unknown-linux-gnu
version=$(rustc -V | cut -d' ' -f2)
[[ -d $(rustc --print sysroot)/lib/rustlib/$target ]] || conda_install "std-aarch64-$version" "rust-std-$target=$version"
apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross
