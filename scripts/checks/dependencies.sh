#!/usr/bin/env bash
# Each dependency is used, and has a permissive licence.
exec python3 "$(dirname "$0")/../dependencies.py" check
