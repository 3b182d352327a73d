# shellcheck shell=sh
# Goes before the probe's other parts, and before the burn-in's script.

# within SECONDS PROGRAM...: like timeout, but it also returns (with 124) when the program is stuck in the kernel,
# where no signal reaches it. The program holds none of the connection's descriptors.
within() {
    within_limit=$1
    shift
    within_kept=$(mktemp -d -p /dev/shm) || return
    # A new shell, since a subshell keeps copies of the descriptors that it redirects.
    {
        # shellcheck disable=SC2016
        sh -c 'kept=$1; shift; timeout -k 1 "$@" >"$kept/out" 2>"$kept/err"; echo $? >"$kept/status"; echo' \
            sh "$within_kept" "$within_limit" "$@" </dev/null 2>/dev/null 3>&- &
    } | timeout $((within_limit + 2)) head -n 1 >/dev/null
    cat "$within_kept/out"
    cat "$within_kept/err" >&2
    within_status=$(cat "$within_kept/status" 2>/dev/null) || within_status=124
    rm -rf "$within_kept"
    [ "$within_status" != 137 ] || within_status=124
    return "$within_status"
}

# port_output PORT TOOL SECONDS PROGRAM...: one tool's output about one port, as validate/parse/port_outputs.h reads it.
port_output() {
    printf '== %s %s\n' "$1" "$2"
    shift 2
    within "$@" 2>&1
    output_status=$?
    printf '\n== status %s\n' "$output_status"
    return "$output_status"
}

# side_by_side FUNCTION ITEM...: calls the function for all the items at once, and prints their outputs in order
# between "begin" and "end". The function must bound its own time.
side_by_side() (
    call=$1 count=1000
    shift
    outputs=$(mktemp -d -p /dev/shm) || exit
    for item; do
        count=$((count + 1))
        "$call" "$item" >"$outputs/$count" 2>/dev/null 3>&- &
    done
    wait
    echo begin
    [ $# = 0 ] || cat "$outputs"/*
    echo end
    rm -rf "$outputs"
)

# is_listed NAME LIST: whether a list of the profile has this name, or is empty.
is_listed() {
    [ -z "$2" ] || printf '%s\n' "$2" | grep -qxF -e "$1"
}

# has_link ADAPTER: asks the firmware, which may hang.
has_link() {
    within 3 grep -qs LinkUp "$1/ports/1/phys_state"
}

# own_check SECONDS SCRIPT: runs a check of the site's by its #! line, or else by sh.
own_check() {
    own_file=$(mktemp -p /dev/shm) && printf '%s\n' "$2" >"$own_file" || return 3
    own_runner=$(sed -n '1s/^#! *//p' "$own_file")
    # shellcheck disable=SC2086
    within "$1" ${own_runner:-sh} "$own_file"
    own_status=$?
    rm -f "$own_file"
    return "$own_status"
}

# is_on_network NAME: whether this disk is reached over iSCSI, Fibre Channel, SRP, NVMe over fabrics or the like.
# With NVMe multipath a disk's device is its subsystem, which holds the controllers.
is_on_network() {
    case $1 in nbd[0-9]* | rbd[0-9]* | rnbd[0-9]* | drbd[0-9]* | scini*) return 0 ;; esac
    network_device=/sys/block/$1/device
    case $(readlink -f "$network_device") in */session[0-9]*/target* | */rport-*/target*) return 0 ;; esac
    grep -qsxE 'tcp|rdma|fc|ib_srp' "$network_device/transport" "$network_device"/nvme*/transport \
        "$network_device"/../../scsi_host/*/proc_name
}

# path_identity NAME: a line that all paths to one disk share, and nothing if sysfs gives no world-wide name. Some
# drives make up that name, so the serial is part of it, and so is the number of an NVMe namespace.
path_identity() (
    cd "/sys/block/$1" && grep -qs . wwid device/wwid || exit
    cat wwid device/wwid device/serial device/vpd_pg80 nsid size 2>/dev/null | cksum
)

# The names in /sys/block that are network volumes, or second paths to a disk.
foreign_disks() (
    known=
    for block in /sys/block/*; do
        name=${block##*/}
        case $name in loop* | dm-* | md* | nvme*c*n*) continue ;; esac
        if is_on_network "$name"; then
            echo "$name"
        elif path=$(path_identity "$name"); then
            case $known in *"<$path>"*) echo "$name" ;; *) known="$known<$path>" ;; esac
        fi
    done
)

# Counters mean something only within one boot.
this_boot() {
    read -r boot_id </proc/sys/kernel/random/boot_id
    read -r uptime _ </proc/uptime
    printf 'id=%s\nuptime=%s\nuid=%s\n' "$boot_id" "$uptime" "$(id -u)"
}

section boot.txt this_boot
