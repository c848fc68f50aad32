#!/usr/bin/env bash
# The programs that read the completion scripts and the man page, and one that makes a terminal.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install bsdutils fish groff-base zsh
