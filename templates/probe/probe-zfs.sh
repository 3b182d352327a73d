# shellcheck shell=sh

# Without the module there is no pool, and the tools would load it.
has_zfs() {
    [ -d /sys/module/zfs ]
}

# Some versions say "no pools available" on stderr, and end with 0.
pool_status() {
    pools=
    if has_zfs; then pools=$(within 8 zpool status -p) || return; fi
    printf '%s\n' "${pools:-no pools available}"
}

pool_mounts() {
    echo begin
    if has_zfs; then within 4 zfs list -H -d 0 -o name,mounted,canmount,mountpoint || return; fi
    echo end
}

section zpool.txt pool_status
section zfs-mounts.txt pool_mounts
