#!/bin/sh
# install-packages.sh GROUP...: installs those packages of the named groups of packages.txt that are missing.
set -eu
top=$(cd "$(dirname "$0")/.." && pwd)
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

members() {
    sed -n "s/^$1://p" "$top/packages.txt"
}

update_lists() {
    $sudo apt-get update -qq || echo "Some package lists could not be updated; trying with those at hand." >&2
}

missing='' to_unpack=''
unpacked=$top/build/unpacked
for group; do
    if [ -z "$(members "$group")" ]; then
        echo "packages.txt has no group $group." >&2
        exit 2
    fi
    for package in $(members "$group"); do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
    done
    for package in $(members "$group-unpacked"); do
        [ -e "$unpacked/$package.done" ] || to_unpack="$to_unpack $package"
    done
done

[ -z "$missing$to_unpack" ] || update_lists
if [ -n "$missing" ]; then
    echo "Installing the Debian packages that are missing:$missing" >&2
    # shellcheck disable=SC2086 # a list of words
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2
fi
for package in $to_unpack; do
    mkdir -p "$unpacked"
    cd "$unpacked"
    # A kernel's package has its version in its name, and the one without only depends on it.
    case $package in
    linux-image-*) real=$(apt-cache depends "$package" | sed -n 's/^ *Depends: //p') ;;
    *) real=$package ;;
    esac
    apt-get download -qq "$real"
    dpkg-deb -x "$real"_*.deb .
    mv "$real"_*.deb "$package.done"
done
