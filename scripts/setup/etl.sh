#!/usr/bin/env bash
# An independent reader for the .etl files that tracesift writes, and a packer of archives.
# shellcheck source=scripts/setup/common.sh
. "$(dirname "$0")/common.sh"

apt_install p7zip-full
pip_install dissect.etl==3.14
