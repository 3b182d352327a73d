# shellcheck shell=sh
# Tells which install a system came from, and whether cloud-init has finished with it.

system() {
    identity
    echo "instance=$(cat /var/lib/cloud/data/instance-id)"
}

section identity.txt system
section cloud-init.json cat /run/cloud-init/result.json
