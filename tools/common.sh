# What the scripts in this folder share. Source it.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Other people's programs, which the tests hold this one to.
peers=('numpy<2.3' turbo_seti==2.3.2 'setuptools<81' baseband setigen sigmf)

# The modules of tests/end_to_end that take minutes, and that only a change to the search of work units can break.
# shellcheck disable=SC2034
worker_tests=(boinc:: crashes:: devices:: faults:: real_units:: restarts:: sweep::)

fail() {
    echo "$*" >&2
    exit 2
}

# Sets `options` to the arguments from the first that starts with a dash, and `units` to those before.
split_arguments() {
    units=()
    while [ $# -gt 0 ] && [[ $1 != -* ]]; do
        units+=("$1")
        shift
    done
    options=("$@")
}

# Sets MULTIBEAM, building the program unless one is given.
find_program() {
    if [ -z "${MULTIBEAM:-}" ]; then
        cargo build --quiet --release --manifest-path "$root/Cargo.toml"
        MULTIBEAM=$target/release/multibeam
    fi
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of some Debian packages that are missing.
need_packages() {
    local package missing=()
    command -v dpkg-query >/dev/null || { echo "Not Debian or Ubuntu; assuming these are installed: $*" >&2; return; }
    for package; do
        dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs Python packages in an environment of the build's own, and sets `python_bin` to its programs.
need_python() {
    python_bin=$target/python/bin
    [ -x "$python_bin/pip" ] || { need_packages python3-venv && python3 -m venv "$target/python"; }
    "$python_bin/pip" install --quiet --disable-pip-version-check "$@"
}

# Unpacks a Debian package in target/NAME without installing it, for one that would start a service or
# add a device to the machine. usage: unpack_package NAME PACKAGE
unpack_package() {
    [ ! -d "$target/$1" ] || return 0
    (cd "$scratch" && { apt-get download -qq "$2" || { as_root apt-get update -qq && apt-get download -qq "$2"; }; })
    mkdir -p "$target"
    dpkg -x "$scratch/$2"_*.deb "$target/$1"
}
