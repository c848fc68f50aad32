#!/usr/bin/env bash
# .NET 8 with its compiler, .NET 10 with PowerShell, and the .NET 10 runtime for Windows.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

conda_install dotnet8 dotnet-sdk=8
conda_install dotnet10 dotnet-runtime=10 powershell
conda_install dotnet-windows --platform win-64 --no-deps dotnet-runtime=10
