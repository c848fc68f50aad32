#!/usr/bin/env bash
# The runtimes whose code the tests name. .NET comes from dotnet.sh.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

command -v node >/dev/null || apt_install nodejs
conda_install python python=3.13
conda_install go go-nocgo
