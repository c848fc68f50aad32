#!/usr/bin/env bash
# Independent readers of what a recording writes: 7-Zip for archives, and LLVM's obj2yaml for minidumps.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install binutils bsdutils gcc libc6-dev llvm p7zip-full util-linux
