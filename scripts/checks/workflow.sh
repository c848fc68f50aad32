#!/usr/bin/env bash
# Lints the GitHub workflow.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"

PATH=$PATH:$tools/actionlint/bin actionlint "$(dirname "$0")"/../../.github/workflows/*.yml
