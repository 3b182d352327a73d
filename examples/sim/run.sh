#!/bin/sh
# run.sh DIRECTORY [SEED]: brings up the site in lab.yaml through the MAAS stand-in, and leaves it in a new directory.
set -eu
here=$(dirname "$(readlink -f "$0")")
mkdir "${1:?name a new directory}"
cd "$1"
cp "$here/site.yaml" "$here/cabling.yaml" .
sed "s/seed: 1,/seed: ${2:-1},/" "$here/lab.yaml" >lab.yaml
ssh-keygen -q -t ed25519 -N '' -C sim -f id_ed25519

# Status 1 means that some hosts are faulted, as they should be. Off a terminal, the events go to a file.
started=$(date +%s)
rackwake-lab --name sim run lab.yaml sh -c '
    [ -t 2 ] || exec 2>events.log
    rackwake up || [ $? = 1 ] || exit
    rackwake-lab status >lab.json && rackwake-lab status maas >maas.json'

cat <<END

That took $(($(date +%s) - started)) s. The faults that were injected are in $1/lab.json. To look around:
  rackwake status -f $1/site.yaml --rack r01
  rackwake why -f $1/site.yaml gpu001
END
