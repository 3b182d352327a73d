# shellcheck shell=sh

# Some versions say "no pools available" on stderr, and end with 0.
pool_status() {
    pools=$(within 8 zpool status -p) || return
    printf '%s\n' "${pools:-no pools available}"
}

pool_mounts() {
    echo begin
    within 4 zfs list -H -d 0 -o name,mounted,canmount,mountpoint && echo end
}

section zpool.txt pool_status
section zfs-mounts.txt pool_mounts
