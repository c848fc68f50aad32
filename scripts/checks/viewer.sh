#!/bin/bash
# Checks the types, style and format of the viewer's page.
set -euo pipefail
cd "$(dirname "$0")/../../crates/viewer"
node_modules/.bin/tsc
node_modules/.bin/biome ci --error-on-warnings
