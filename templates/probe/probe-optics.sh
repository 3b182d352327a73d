# shellcheck shell=sh
# The modules of the ports that have a link. Virtual functions have none of their own.

# The boards of the bridge to the NVSwitches. Only one of its functions may bear the mark, and all have its board.
bridge_boards() {
    echo MT_0000001121 NVD0000000079
    for adapter in /sys/class/infiniband/*; do
        if manages_nvswitches "$adapter"; then cat "$adapter/board_id" 2>/dev/null; fi
    done
}

# An InfiniBand adapter that the profile's list leaves out may be the firmware's own. In a guest, a virtual function is
# known only by its id.
adapter_has_module() {
    [ -e "$1/device" ] && [ ! -e "$1/device/physfn" ] && [ ! -e "$1/ports/2" ] || return
    ! grep -qsxE '0x101[468ace]' "$1/device/device" && ! manages_nvswitches "$1" || return
    for board in $optics_bridges; do
        ! grep -qsxF "$board" "$1/board_id" || return
    done
    grep -qsx Ethernet "$1/ports/1/link_layer" || is_listed "${1##*/}" "${expect_infiniband_devices-}"
}

# An adapter with one port stands for its interface.
interface_has_module() {
    [ -e "$1/device" ] && [ ! -e "$1/device/physfn" ] || return
    for adapter in "$1"/device/infiniband/*; do
        [ ! -e "$adapter" ] || [ -e "$adapter/ports/2" ] || return
    done
    grep -qsx 1 "$1/carrier"
}

# read_module DIRECTORY, of an adapter or an interface. Only mlxlink tells of bit errors, and Debian calls it mstlink.
read_module() {
    port=${1##*/}
    case $1 in /sys/class/net/*)
        port_output "$port" ethtool 8 ethtool -m "$port"
        return
        ;;
    esac
    has_link "$1" || return
    if grep -qsx 0x15b3 "$1/device/vendor"; then
        address=$(readlink -f "$1/device")
        mlxlink=$(command -v mlxlink || command -v mstlink) || mlxlink=mlxlink
        port_output "$port" mlxlink 15 "$mlxlink" -d "${address##*/}" -m -c --json
        case $? in 0 | 124) return ;; esac
    fi
    set -- "$1"/device/net/*
    [ ! -e "$1" ] || port_output "$port" ethtool 8 ethtool -m "${1##*/}"
}

optics() {
    optics_bridges=$(bridge_boards)
    set --
    for candidate in /sys/class/infiniband/*; do
        if adapter_has_module "$candidate"; then set -- "$@" "$candidate"; fi
    done
    for candidate in /sys/class/net/*; do
        if interface_has_module "$candidate"; then set -- "$@" "$candidate"; fi
    done
    [ "${expect_optics_read-}" != false ] || set --
    side_by_side read_module "$@"
}

section optics.txt optics
