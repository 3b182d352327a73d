#!/bin/sh
# Runs a command as an ordinary user: this one, or in place of root `nobody`, if that can read the checkout and make a lab.
set -eu
drop='setpriv --reuid=nobody --regid=nogroup --clear-groups'
[ "$(id -u)" = 0 ] || exec "$@"
if ! $drop unshare --user test -r "$PWD/Makefile" 2>/dev/null; then
    echo "The user nobody cannot work here, so this runs as root." >&2
    exec "$@"
fi
home=$($drop mktemp -d)
trap 'rm -rf "$home"' EXIT
$drop env -u XDG_CACHE_HOME -u XDG_CONFIG_HOME -u XDG_RUNTIME_DIR HOME="$home" USER=nobody LOGNAME=nobody PATH=/usr/sbin:/usr/bin "$@"
