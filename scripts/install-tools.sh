#!/bin/sh
# Installs, on Debian or Ubuntu, whatever is missing for one purpose: run (the default), test or lint.
set -eu

missing=

# need COMMAND PACKAGE
need() {
    command -v "$1" >/dev/null || missing="$missing $2"
}

need gcc gcc
need gcov gcc
[ -e /usr/include/stdio.h ] || missing="$missing libc6-dev"

case "${1:-run}" in
run | test)
    need cobc gnucobol
    need javac default-jdk-headless
    need z3 z3
    ;;
lint)
    need shellcheck shellcheck
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
    ;;
*)
    echo "usage: $0 [run|test|lint]" >&2
    exit 2
    ;;
esac

[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. Install what it calls these packages:$missing" >&2
    exit 1
fi

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

echo "Installing:$missing"
as_root apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
