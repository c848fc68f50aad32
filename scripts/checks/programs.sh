#!/usr/bin/env bash
# Lints the C#, Go, PowerShell and JavaScript programs that the tests record, and the SVG export's script.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"
cd "$(dirname "$0")/../../crates/cli/tests"
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

root=$tools/dotnet8/lib/dotnet
references=("$root"/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll)
analyzers=("$root"/sdk/*/Sdks/Microsoft.NET.Sdk/analyzers/*.{CSharp,CodeAnalysis}.NetAnalyzers.dll)
for folder in dotnet runtimes; do
    # Some fields are there only for the tracer to read, which is what warning 649 is about.
    "$root/dotnet" "$root"/sdk/*/Roslyn/bincore/csc.dll -nologo -unsafe -target:library -warn:9999 -warnaserror \
        -nowarn:649 "-out:$scratch/out.dll" "${references[@]/#/-r:}" "${analyzers[@]/#/-a:}" "$folder"/programs/*.cs
done

[[ -z $("$tools/go/bin/gofmt" -d runtimes/programs | tee /dev/stderr) ]]
CGO_ENABLED=0 "$tools/go/bin/go" vet runtimes/programs/*.go

# Neither Debian nor conda-forge has PSScriptAnalyzer, so this checks only the syntax.
# shellcheck disable=SC2016
"$tools/dotnet10/powershell/pwsh" -NoProfile -Command '
    $ErrorActionPreference = "Stop"
    Get-ChildItem */programs/*.ps1 | ForEach-Object { $null = [ScriptBlock]::Create((Get-Content -Raw $_)) }'

biome=(../../viewer/node_modules/.bin/biome lint --error-on-warnings)
"${biome[@]}" runtimes/programs/*.js
# The SVG export adds the call of this script's one function.
"${biome[@]}" --skip=correctness/noUnusedVariables ../../formats/src/export/svg.js
