# shellcheck shell=sh
# The settings and counters of the RDMA adapters that have an Ethernet link.

# for_roce_adapters FUNCTION. Those that the profile's list leaves out are not asked.
for_roce_adapters() {
    for adapter in /sys/class/infiniband/*; do
        if [ ! -e "$adapter/device/physfn" ] && grep -qsx Ethernet "$adapter/ports/1/link_layer" &&
            is_listed "${adapter##*/}" "${expect_roce_devices-}"; then
            set -- "$@" "$adapter"
        fi
    done
    side_by_side "$@"
}

# Soft-RoCE has no device, and names its interface in `parent`.
roce_interface() {
    cat "$1/parent" 2>/dev/null && return
    set -- "$1"/device/net/*
    [ -e "$1" ] && echo "${1##*/}"
}

# roce_links INTERFACE: the MTU of the interface, and of the bonds, VLANs and bridges on it, which may hold its address.
roce_links() {
    echo "net/$1/mtu:$(cat "/sys/class/net/$1/mtu")"
    for upper in "/sys/class/net/$1"/upper_*; do
        if grep -qsxE 'DEVTYPE=(bond|vlan|bridge)' "$upper/uevent"; then roce_links "${upper##*/upper_}"; fi
    done
}

# Where there is dcb, mlnx_qos is left alone: some versions set the DCBX mode even when they are only asked.
roce_settings() {
    has_link "$1" || return
    port=${1##*/} interface=$(roce_interface "$1") address=$(readlink -e "$1/device")
    printf '== %s links\npci:%s\ninterface:%s\n' "$port" "${address##*/}" "$interface"
    [ ! -e "$1/parent" ] || echo software:yes
    [ -z "$interface" ] || roce_links "$interface"
    cd "$1/ports/1" || return
    port_output "$port" sysfs 5 grep -sHvxE '(0000:){7}0000' /dev/null gids/* gid_attrs/types/* gid_attrs/ndevs/* \
        "$1/tc/1/traffic_class" "/sys/class/net/$interface"/ecn/roce_[nr]p/enable/*
    [ $? != 124 ] && [ -n "$interface" ] || return
    port_output "$port" dcb-pfc 4 dcb pfc show dev "$interface"
    case $? in
    0) port_output "$port" dcb-app 4 dcb -N app show dev "$interface" ;;
    127) port_output "$port" mlnx_qos 8 mlnx_qos -i "$interface" ;;
    esac
}

# The readings are kept in the ledger, so only the counters above zero are printed, and few of ethtool's thousands.
roce_counters() {
    port=${1##*/}
    has_link "$1" && cd "$1/ports/1" || return
    port_output "$port" sysfs 5 grep -sHvx 0 /dev/null hw_counters/* counters/port_xmit_packets counters/port_rcv_packets
    interface=$(roce_interface "$1") || return
    port_output "$port" ethtool 5 ethtool -S "$interface" |
        grep -E '^== |(_pause_duration(_phy)?|_buf_discard|_crc_errors_phy|_storm_error_events): *[1-9]'
}

section roce.txt for_roce_adapters roce_settings
section counters-roce.txt for_roce_adapters roce_counters
