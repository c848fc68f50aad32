#!/usr/bin/env bash
# Lints the shell scripts, the Python, and the C and C++ programs.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"
cd "$(dirname "$0")/../.."

git grep -lE '^(#!.*bash|# shellcheck shell)' -- ':!*.md' ':!*.rs' | xargs shellcheck
"$tools/venv/bin/ruff" check --quiet --no-cache
"$tools/venv/bin/ruff" format --quiet --no-cache --diff
git ls-files '*.py' ':!*/tests/*' | xargs "$tools/venv/bin/mypy" --strict --ignore-missing-imports --cache-dir=/dev/null
git ls-files '*.c' '*.cpp' | xargs cppcheck --quiet --error-exitcode=1 --enable=warning,portability --inline-suppr
