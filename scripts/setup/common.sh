# shellcheck shell=bash
# Sourced by the set-up and check scripts. Each function does nothing if its packages are there.
set -euo pipefail

tools=${TRACESIFT_TOOLS:-$HOME/.cache/tracesift-dev}
mkdir -p "$tools"

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# apt_install PACKAGE…
apt_install() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    local install=("${apt[@]}" install --no-install-recommends "${missing[@]}")
    "${install[@]}" >/dev/null 2>&1 || { "${apt[@]}" update && "${install[@]}" >/dev/null; }
}

# conda_install DIR PACKAGE…: makes DIR, which is under $tools unless absolute, from conda-forge.
conda_install() {
    local prefix=$1
    shift
    [[ $prefix == /* ]] || prefix=$tools/$prefix
    [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]] || return 0
    command -v micromamba >/dev/null || {
        echo "The tests need micromamba on PATH to install $*: see https://mamba.readthedocs.io" >&2
        return 1
    }
    micromamba create -qy -p "$prefix" -c conda-forge "$@" >/dev/null || {
        echo "micromamba could not install $* from conda-forge" >&2
        return 1
    }
    echo "$*" >"$prefix/.packages"
}

# pip_install REQUIREMENT…: into $tools/venv.
pip_install() {
    if [[ ! -x $tools/venv/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
        python3 -m venv "$tools/venv"
    fi
    grep -qxF "$*" "$tools/venv/.packages" 2>/dev/null && return 0
    "$tools/venv/bin/pip" install -q --disable-pip-version-check "$@"
    echo "$*" >>"$tools/venv/.packages"
}
