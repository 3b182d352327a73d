# shellcheck shell=sh
# Prints the files that can be read, as path:value lines between "begin" and "end". A sick adapter can hang a reader.
infiniband_files() {
    echo begin
    for adapter in ${bridges-}; do
        echo "$adapter/switch_management:yes"
    done
    within 10 grep -sH '' /dev/null "$@"
    [ $? -le 2 ] && echo end
}

# Virtual functions are left out. A port's GUID is the second half of its GID 0.
infiniband_ports() {
    set --
    for adapter in /sys/class/infiniband/*; do
        [ ! -e "$adapter/device/physfn" ] || continue
        if manages_nvswitches "$adapter"; then bridges="${bridges-} $adapter"; fi
        set -- "$@" "$adapter/board_id" "$adapter/fw_ver" "$adapter/node_guid"
        for port in "$adapter"/ports/*; do
            set -- "$@" "$port/gids/0" "$port/link_layer" "$port/phys_state" "$port/rate" "$port/state"
        done
    done
    infiniband_files "$@"
}

# Asking for the counters of a port that the firmware owns floods the kernel's log, so the profile's list is obeyed.
infiniband_counters() {
    set --
    for adapter in /sys/class/infiniband/*; do
        [ ! -e "$adapter/device/physfn" ] || continue
        ! manages_nvswitches "$adapter" || continue
        case ${expect_infiniband_devices:-${adapter##*/}} in
        *"${adapter##*/}" | *"${adapter##*/}"[[:space:]]*) ;;
        *) continue ;;
        esac
        [ "${expect_infiniband_roce-}" = true ] || grep -qsx InfiniBand "$adapter"/ports/*/link_layer || continue
        for counter in link_downed local_link_integrity_errors excessive_buffer_overrun_errors symbol_error \
            link_error_recovery port_rcv_errors port_xmit_discards port_xmit_data; do
            set -- "$@" "$adapter"/ports/*/counters/"$counter"
        done
    done
    infiniband_files "$@"
}

gpudirect() {
    grep -shE '^(nvidia|nv_peer_mem|NVRM)' /proc/modules /proc/driver/nvidia/version
    read -r kernel_release </proc/sys/kernel/osrelease
    echo "kernel=$kernel_release"
}

section infiniband.txt infiniband_ports
section counters-infiniband.txt infiniband_counters
section gpudirect.txt gpudirect
