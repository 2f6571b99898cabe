#!/bin/sh
# provide.sh redis|chromium|examples|s3|venv...: installs those that are not there, with the system's package manager.
set -eu

have() {
    command -v "$1" >/dev/null
}

as_root() {
    echo "$*"
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

on_debian=""
elsewhere=""

# need NAME_ON_DEBIAN NAME_ELSEWHERE
need() {
    on_debian="$on_debian $1"
    elsewhere="$elsewhere $2"
}

install_packages() {
    if have apt-get; then
        # One broken source fails the update, though the others may well have the packages.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $on_debian
    elif have dnf; then
        as_root dnf install -y $elsewhere
    elif have pacman; then
        as_root pacman -S --needed --noconfirm $elsewhere
    elif have zypper; then
        as_root zypper --non-interactive install $elsewhere
    elif have apk; then
        as_root apk add $elsewhere
    elif have brew; then
        brew install $elsewhere
    else
        echo "No known package manager is here to install$elsewhere with." >&2
        return 1
    fi
}

# Few systems have a package of it. Later versions take no writes in their first 15 seconds, which tests would wait for.
install_seaweedfs() {
    for client in micromamba mamba conda; do
        if have $client; then
            $client create --yes --quiet --prefix "$PWD/.venv/seaweedfs" \
                --override-channels --channel conda-forge seaweedfs=4.09
            return
        fi
    done
    echo "The tests of S3 will be skipped. They need SeaweedFS's weed, or micromamba to install it with." >&2
}

for thing in "$@"; do
    case "$thing" in
    redis)
        have valkey-server || have redis-server || need redis-server valkey
        ;;
    chromium)
        have chromium || have chromium-browser || need chromium chromium
        ;;
    examples)
        for program in curl jq openssl; do
            have $program || need $program $program
        done
        ;;
    s3)
        have weed || [ -x .venv/seaweedfs/bin/weed ] || install_seaweedfs
        ;;
    venv)
        # Debian and Ubuntu ship Python without the part that makes environments.
        "$PYTHON" -c 'import ensurepip' 2>/dev/null ||
            need "$("$PYTHON" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" python3
        ;;
    *)
        echo "Usage: provide.sh redis|chromium|examples|s3|venv..." >&2
        exit 2
        ;;
    esac
done
[ -z "$on_debian" ] || install_packages
