#!/bin/sh
# install-packages.sh [LIST]: installs those of the packages in LIST, or in packages.txt, that are missing.
set -eu
top=$(cd "$(dirname "$0")/.." && pwd)
missing=
wanted=$(sed 's/#.*//' "${1:-$top/packages.txt}")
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

# Installing these would start their servers, opensm on any real fabric of this machine. So the tests' copies are only
# unpacked.
unpacked=$top/build/unpacked
mkdir -p "$unpacked"
cd "$unpacked"
for package in opensm slurmctld slurm-client slurm-wlm-basic-plugins prometheus; do
    [ ! -e "$package.done" ] || continue
    apt-get download -qq "$package" 2>/dev/null || { $sudo apt-get update -qq && apt-get download -qq "$package"; }
    dpkg-deb -x "$package"_*.deb .
    mv "$package"_*.deb "$package.done"
done
