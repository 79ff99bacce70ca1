#!/bin/sh
# Installs, on Debian or Ubuntu, whatever is missing for one purpose: run (the default), build, test, spark or lint.
set -eu

missing=

# need COMMAND PACKAGE
need() {
    command -v "$1" >/dev/null || missing="$missing $2"
}

# need_file PATH PACKAGE
need_file() {
    [ -e "$1" ] || missing="$missing $2"
}

need_to_run() {
    # On some releases the package `gnucobol` is a development version of 4.
    need cobc gnucobol3
    need javac default-jdk-headless
    need z3 z3
}

need gcc gcc
need gcov gcc
need_file /usr/include/stdio.h libc6-dev

case "${1:-run}" in
build) ;;
run)
    need_to_run
    ;;
test)
    need_to_run
    need mvn maven
    need gradle gradle
    need chromium chromium
    need chromedriver chromium-driver
    need_file /usr/lib/postgresql postgresql
    # The tests build offline, against these packages.
    for plugin in compiler dependency resources; do
        need_file "/usr/share/maven-repo/org/apache/maven/plugins/maven-$plugin-plugin" "libmaven-$plugin-plugin-java"
    done
    need_file /usr/share/maven-repo/org/junit/junit-bom junit5
    need_file /usr/share/java/commons-lang3.jar libcommons-lang3-java
    need_file /usr/share/java/gson.jar libgoogle-gson-java
    need_file /usr/share/java/org.jacoco.core.jar libjacoco-java
    ;;
spark)
    need javac default-jdk-headless
    need pip3 python3-pip
    ;;
lint)
    need shellcheck shellcheck
    need pip3 python3-pip
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
    ;;
*)
    echo "usage: $0 [run|build|test|spark|lint]" >&2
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
