#!/usr/bin/env bash
# Compilers, linkers and the reference symbolizer for the tests of names and lines.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install binutils clang dwz g++ libc6-dbg lld llvm xz-utils
