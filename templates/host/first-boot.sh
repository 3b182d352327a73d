# shellcheck shell=sh
# Tells which install a system came from, and whether cloud-init has finished with it.

system() {
    identity
    echo "instance=$(cat /var/lib/cloud/data/instance-id)"
    echo "install=$(sed -n 's/^# rackwake-install: //p' /var/lib/cloud/instance/user-data.txt | tail -n 1)"
}

section identity.txt system
section lsblk.json block_devices
section cloud-init.json cat /run/cloud-init/result.json
