#!/bin/sh
# Installs those of packages.txt that are missing.
set -eu
missing=
wanted=$(sed 's/#.*//' "$(dirname "$0")/../packages.txt")
for package in $wanted; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing the Debian packages that are missing:$missing" >&2
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq || echo "Some package lists could not be updated; trying with those at hand." >&2
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2
