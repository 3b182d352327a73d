#!/bin/sh
# run.sh [DIRECTORY]: brings up the rack in lab.yaml, repairs its cables, and brings it up again. It fails unless each
# host ends as it should. The site and its ledger stay in DIRECTORY, which must be new; the default is rackwake-demo.
set -eu

step() {
    printf '\n== %s (%ss)\n' "$*" $(($(date +%s) - DEMO_STARTED))
}

expect() {
    [ "$2" = "$3" ] || {
        echo "demo: expected $1 to be '$3', but got '$2'" >&2
        exit 1
    }
}

findings() {
    rackwake status --json "$1" | sed -n 's/.*"code": "\(.*\)",/\1/p' | grep -v -e clock.unsynced -e clock.drift | xargs
}

case ${1-} in -*) sed -n '2,3s/^# //p' "$0" && exit ;; esac
if [ -z "${DEMO_STARTED-}" ]; then
    here=$(dirname "$(readlink -f "$0")")
    DEMO_STARTED=$(date +%s)
    export DEMO_STARTED
    mkdir "${1:-rackwake-demo}"
    cd "${1:-rackwake-demo}"
    cp "$here"/*.yaml .
    ssh-keygen -q -t ed25519 -N '' -C demo -f id_ed25519
    step "Building the ramdisk and the image, unless they are cached"
    paths=$(rackwake image --kernel cloud)
    ln -s "$(echo "$paths" | sed -n 's/^ramdisk: //p')" images
    exec rackwake-lab --name demo run lab.yaml sh "$here/run.sh"
fi

step "rackwake check"
rackwake check

step "rackwake up"
rackwake up || true
expect "the pool" "$(rackwake pool list | xargs)" vm1
expect "the findings of vm2 and vm3" "$(findings 'vm[2-3]')" "cabling.swapped cabling.swapped"
expect "the findings of vm4" "$(findings vm4)" bmc.unreachable

step "rackwake why vm2"
rackwake why vm2 || true

step "Swapping the cables back, then rackwake up"
rackwake-lab repair vm2 swap
rackwake up || true
expect "the pool" "$(rackwake pool list | xargs)" "vm1 vm2 vm3"
expect "the count of hosts that network-booted once" "$(rackwake-lab status | grep -c '"netboots": 1,')" 3

step "Done: three hosts are usable, each installed once, and vm4 awaits its repair"
