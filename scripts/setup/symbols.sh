#!/usr/bin/env bash
# Compilers, linkers, servers and the reference symbolizer for the tests of names and lines.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install binutils clang debuginfod dwz g++ gcab libc6-dbg lld llvm openssl xz-utils
