# shellcheck shell=sh
# What the journal has of the boot before this one. It runs after probe-kernel-log.sh, and only on a host that has
# restarted. Without a persistent journal, journalctl has no such boot and both sections fail.

last_boot_says() {
    timeout 15 journalctl -b -1 -q --no-pager -o cat -n 1 "$@"
}

# Prints what announced that boot's shutdown, or nothing after "shutdown=" if it just stopped. A user who may not read
# init's entries would miss the shutdown too, so that is a failure.
#
# logind announces a shutdown under this id. One that did not go through logind shows only as init reaches its target.
last_boot_ending() {
    [ -n "$(last_boot_says _PID=1)" ] || return
    ending=$(last_boot_says _UID=0 MESSAGE_ID=98268866d1d54a499c4e98921d93bc40) || return
    [ -n "$ending" ] || ending=$(last_boot_says _PID=1 UNIT=shutdown.target) || return
    echo "shutdown=$ending"
}

section last-boot.txt last_boot_ending
section last-boot-dmesg.txt kernel_log_from journalctl -k -b -1 -q --no-pager -o short-monotonic
