#!/bin/bash
# Readers that we did not write, for the exports.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

pip_install duckdb
conda_install go go-nocgo
[[ -x $tools/pprof ]] || CGO_ENABLED=0 "$tools/go/bin/go" build -o "$tools/pprof" cmd/pprof
