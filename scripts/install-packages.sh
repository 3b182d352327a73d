#!/bin/sh
# Installs those of packages.txt that are missing.
set -eu
missing=
wanted=$(sed 's/#.*//' "$(dirname "$0")/../packages.txt")
for package in $wanted; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if [ -n "$missing" ]; then
    echo "Installing the Debian packages that are missing:$missing" >&2
    $sudo apt-get update -qq || echo "Some package lists could not be updated; trying with those at hand." >&2
    # shellcheck disable=SC2086 # a list of words
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2
fi

# Installing opensm would start a subnet manager on any real fabric of this machine, so the tests' copy is only unpacked.
unpacked=$(dirname "$0")/../build/opensm
if [ ! -x "$unpacked/usr/sbin/opensm" ]; then
    mkdir -p "$unpacked"
    cd "$unpacked"
    apt-get download -qq opensm 2>/dev/null || { $sudo apt-get update -qq && apt-get download -qq opensm; }
    dpkg-deb -x opensm_*.deb .
fi
