# shellcheck shell=sh

# df ends with 1 when it cannot look at some mount. -l keeps it away from a dead file server.
filesystems() {
    echo begin
    within 4 sh -c 'df -PlT; df -PlTi'
    [ $? -le 1 ] && echo end
}

md_arrays() {
    if [ -e /proc/mdstat ]; then within 4 cat /proc/mdstat; else echo 'unused devices: <none>'; fi
}

# The disks that have a device behind them: no virtual media, USB or hidden NVMe path.
find_drives() (
    for block in /sys/block/*; do
        case ${block##*/} in sr* | fd* | nvme*c*n*) continue ;; esac
        [ -e "$block/device" ] || continue
        read -r sectors <"$block/size"
        cd -P "$block" || continue
        case $sectors:$PWD in 0:* | */usb[0-9]*) ;; *) echo "${block##*/}" ;; esac
    done
)

# on_each_drive SECONDS SCRIPT [ARGUMENT]: runs it for all drives at once, with the name as $1, and waits that long
# for what they print. A reader that is stuck in the kernel cannot be killed, so each is a new shell that holds none
# of the connection's descriptors, and is left behind.
on_each_drive() {
    for drive in $drives; do
        sh -c "$2" sh "$drive" "$3" </dev/null 2>/dev/null 3>&- &
    done | timeout "$1" cat
}

# A list of the reports that came whole and in time. Drives that sleep are not woken for it.
smart_reports() {
    echo '['
    if command -v smartctl >/dev/null && kept=$(mktemp -d -p /dev/shm); then
        comma=
        # shellcheck disable=SC2016
        for answered in $(on_each_drive 4 'smartctl -j -i -H -A -n standby "/dev/$1" >"$2/$1"; echo "$1"' "$kept"); do
            grep -q '^}$' "$kept/$answered" || continue
            echo "$comma"
            cat "$kept/$answered"
            comma=,
        done
        rm -rf "$kept"
    fi
    echo ']'
}

# A direct read, since a cached one never reaches the drive.
drive_reads() {
    echo begin
    for drive in $drives; do
        serial=
        read -r serial 2>/dev/null <"/sys/block/$drive/device/serial"
        echo "disk $drive $serial"
    done
    # shellcheck disable=SC2016
    on_each_drive 8 'said=$(dd if="/dev/$1" of=/dev/null bs=4096 count=1 iflag=direct 2>&1)
        outcome=$?
        case $said in *"Permission denied"* | *"not permitted"* | *"No such file"*) outcome=denied ;; esac
        echo "read $1 $outcome"'
    echo end
}

drives=$(find_drives)
section df.txt filesystems
section mdstat.txt md_arrays
section smart.json smart_reports
section disk-reads.txt drive_reads
