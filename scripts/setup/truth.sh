#!/usr/bin/env bash
# Compilers, linkers and perf, for the programs whose profiles are known.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install g++ lld python3 systemtap-sdt-dev util-linux
command -v perf >/dev/null || apt_install linux-perf
