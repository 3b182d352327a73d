#!/bin/sh
# The ramdisk's init: drivers, the planned address, and SSH. It touches no disk; rackwake does the rest.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev

argument() {
    tr ' ' '\n' </proc/cmdline | sed -n "s/^rackwake\.$1=//p"
}

find_port() {
    port=$(grep -lix "$mac" /sys/class/net/*/address | cut -d/ -f5 | head -n 1)
    [ -n "$port" ]
}

mac=$(argument mac)
gateway=$(argument gateway)
url=$(argument url)
argument install >/run/install-id

/lib/systemd/systemd-udevd --daemon --resolve-names=never
udevadm trigger --action=add
udevadm settle

until find_port; do
    echo "rackwake: waiting for a network port with the MAC $mac"
    sleep 2
done
ip link set lo up
ip link set "$port" up
ip address add "$(argument address)" dev "$port"
[ -z "$gateway" ] || ip route add default via "$gateway"

until timeout 20 wget -q -O /root/.ssh/authorized_keys "$url/key"; do
    echo "rackwake: waiting for $url"
    sleep 2
done
dropbearkey -t ed25519 -f /run/host-key >/dev/null
echo "rackwake: ready for SSH on port 2222"
while :; do
    dropbear -F -s -j -k -p 2222 -r /run/host-key
    sleep 1
done
