#!/usr/bin/env bash
# The linter for the GitHub workflow.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

command -v actionlint >/dev/null || conda_install actionlint actionlint
