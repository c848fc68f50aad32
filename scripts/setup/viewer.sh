#!/bin/bash
# A browser, and the tools that check the viewer's page.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

command -v chromium >/dev/null || apt_install chromium
command -v npm >/dev/null || apt_install nodejs npm
cd "$(dirname "$0")/../../crates/viewer"
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --silent --no-audit --no-fund
