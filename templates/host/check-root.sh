# shellcheck shell=sh
# Tells which machine this is, and what each of its disks holds.

section identity.txt identity
section lsblk.json block_devices FSTYPE,PTTYPE
