# shellcheck shell=sh
# The probe: it only reads. Each section becomes a file of the host's snapshot.

# Prints path:value lines. Some files are absent or unreadable by design, such as a down port's carrier.
flatten() {
    timeout 20 grep -sH '' "$@"
    [ $? -le 2 ]
}

pci_devices() {
    set --
    for device in $(readlink -f /sys/bus/pci/devices/*); do
        set -- "$@" "$device/vendor" "$device/device" "$device/class" \
            "$device/current_link_width" "$device/max_link_width" \
            "$device/current_link_speed" "$device/max_link_speed"
    done
    # These drivers keep a card for a guest, or from NVIDIA's.
    for driver in vfio-pci pci-stub pciback nouveau; do
        for device in /sys/bus/pci/drivers/"$driver"/*:*; do
            [ ! -e "$device" ] || echo "$(readlink -f "$device")/driver:$driver"
        done
    done
    flatten "$@"
}

network_ports() {
    set --
    for port in /sys/class/net/*; do
        [ -e "$port/device" ] || continue
        set -- "$@" "$port/address" "$port/flags" "$port/carrier" "$port/speed" "$port/mtu" \
            "$port/bonding_slave/perm_hwaddr"
    done
    rdma_names
    flatten "$@"
}

# A plan may call a RoCE port by its adapter. The glob sorts the adapters by PCI address, as mlx5 numbers them.
rdma_names() {
    number=0
    for adapter in /sys/bus/pci/devices/*/infiniband/*; do
        [ ! -e "$adapter/device/physfn" ] || continue
        for port in "$adapter"/device/net/*; do
            grep -qsx 1 "$port/type" || continue
            printf '/sys/class/net/%s/%s\n' "${port##*/}" "rdma:${adapter##*/}" "${port##*/}" "rdma_number:$number"
        done
        number=$((number + 1))
    done
}

# The kernel's names of the network volumes, and of all that is built on them.
network_volumes() {
    echo begin
    for block in /sys/block/*; do
        is_on_network "${block##*/}" || continue
        echo "${block##*/}"
        timeout 5 lsblk -nlo KNAME "/dev/${block##*/}" 2>/dev/null
    done | sort -u
    echo end
}

section identity.txt identity
section pci.txt pci_devices
section net.txt network_ports
section ip.json timeout 20 ip -j -d address
section lldp.json timeout 20 lldpctl -f json0
section chrony.txt timeout 10 chronyc -n tracking
section timedatectl.txt timeout 10 timedatectl
section lsblk.json block_devices
section network-volumes.txt network_volumes
