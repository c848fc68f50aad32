#!/usr/bin/env bash
# The linters for shell, Python and C.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install shellcheck cppcheck
pip_install 'ruff==0.14.*' 'mypy==1.18.*'
