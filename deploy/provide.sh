#!/bin/sh
# provide.sh redis|chromium|examples|s3|venv: installs it with the system's package manager, unless it is there.
set -eu

have() {
    command -v "$1" >/dev/null
}

as_root() {
    echo "$*"
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_package NAME_ON_DEBIAN NAME_ELSEWHERE
install_package() {
    if have apt-get; then
        # One broken source fails the update, though the others may well have the package.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1"
    elif have dnf; then
        as_root dnf install -y "$2"
    elif have pacman; then
        as_root pacman -S --needed --noconfirm "$2"
    elif have zypper; then
        as_root zypper --non-interactive install "$2"
    elif have apk; then
        as_root apk add "$2"
    elif have brew; then
        brew install "$2"
    else
        echo "No known package manager is here to install $2 with." >&2
        return 1
    fi
}

case "$1" in
redis)
    have valkey-server || have redis-server || install_package redis-server valkey
    ;;
chromium)
    have chromium || have chromium-browser || install_package chromium chromium
    ;;
examples)
    have curl || install_package curl curl
    have jq || install_package jq jq
    have openssl || install_package openssl openssl
    ;;
s3)
    # Few systems have a package. Later versions take no writes in their first 15 seconds, which the tests would wait for.
    if have weed || [ -x .venv/seaweedfs/bin/weed ]; then exit; fi
    for client in micromamba mamba conda; do
        if have $client; then
            exec $client create --yes --quiet --prefix "$PWD/.venv/seaweedfs" \
                --override-channels --channel conda-forge seaweedfs=4.09
        fi
    done
    echo "The tests of S3 will be skipped. They need SeaweedFS's weed, or micromamba to install it with." >&2
    ;;
venv)
    # Debian and Ubuntu ship Python without the part that makes environments.
    "$PYTHON" -c 'import ensurepip' 2>/dev/null ||
        install_package "$("$PYTHON" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" python3
    ;;
*)
    echo "Usage: provide.sh redis|chromium|examples|s3|venv" >&2
    exit 2
    ;;
esac
