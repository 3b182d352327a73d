#!/bin/sh
# run.sh [SEED]: brings up the site in lab.yaml through the MAAS stand-in, and leaves it in build/sim.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
top=$(cd "$here/../.." && pwd)
PATH=$top/build:$PATH
rm -rf "$top/build/sim"
mkdir -p "$top/build/sim"
cd "$top/build/sim"
cp "$here/site.yaml" "$here/cabling.yaml" .
sed "s/seed: 1,/seed: ${1:-1},/" "$here/lab.yaml" >lab.yaml
ssh-keygen -q -t ed25519 -N '' -C sim -f id_ed25519

# Status 1 means that some hosts are faulted, as they should be. Off a terminal, the events go to a file.
started=$(date +%s)
rackwake-lab --name sim run lab.yaml sh -c '
    [ -t 2 ] || exec 2>events.log
    rackwake up || [ $? = 1 ] || exit
    rackwake-lab status >lab.json && rackwake-lab status maas >maas.json'

cat <<END

That took $(($(date +%s) - started)) s. The faults that were injected are in build/sim/lab.json. To look around:
  build/rackwake status -f build/sim/site.yaml --rack r01
  build/rackwake why -f build/sim/site.yaml gpu001
END
