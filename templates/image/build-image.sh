#!/bin/sh
# An mmdebstrap hook: turns the Debian system in $1 into the UEFI disk image $1/out/debian-12.raw.
# It needs no loop device, so it also works without root.
set -eu
root=$1
PATH=$PATH:/usr/sbin:/sbin
MIB=1048576
ESP_MIB=16
root_uuid=$(cat /proc/sys/kernel/random/uuid)
cd "$root"

# Nothing of the build machine, and no identity, stays in the image. cloud-init makes its own.
rm -f etc/ssh/ssh_host_* etc/resolv.conf etc/hostname var/lib/dbus/machine-id
: >etc/machine-id
printf '127.0.0.1 localhost\n::1 localhost\n' >etc/hosts
ln -s ../run/systemd/resolve/stub-resolv.conf etc/resolv.conf
echo "UUID=$root_uuid / ext4 defaults 0 0" >etc/fstab

# The host contacts only what the site file names: no metadata service, and no public time server.
cat >etc/cloud/cloud.cfg.d/90-rackwake.cfg <<END
datasource_list: [NoCloud]
grub_dpkg: {enabled: false}
system_info:
  network:
    renderers: [netplan]
END
echo 'PasswordAuthentication no' >etc/ssh/sshd_config.d/rackwake.conf
sed -i '/^pool /d' etc/chrony/chrony.conf
chroot . systemctl --quiet enable systemd-networkd
chroot . systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service

# GRUB follows the links in /, which kernel upgrades keep up to date.
cat >tmp/grub.cfg <<END
search --no-floppy --fs-uuid --set=root $root_uuid
linux /vmlinuz root=UUID=$root_uuid rw console=tty0 console=ttyS0,115200 quiet
initrd /initrd.img
boot
END
chroot . grub-mkimage -O x86_64-efi -p / -c /tmp/grub.cfg -o /tmp/BOOTX64.EFI part_gpt ext2 search search_fs_uuid linux boot efi_gop

# mmdebstrap has /dev, /proc and /sys mounted, and its own apt and dpkg settings in place, while hooks run.
mkdir -p out/tree
tar -c --one-file-system --xattrs --exclude=./out --exclude='./dev/*' --exclude='./proc/*' --exclude='./sys/*' \
    --exclude='./run/*' --exclude='./tmp/*' --exclude='./var/cache/apt/*' --exclude='./var/lib/apt/lists/*' \
    --exclude='./etc/apt/apt.conf.d/*mmdebstrap' --exclude=./usr/sbin/policy-rc.d --exclude=./build-image.sh . |
    tar -x --xattrs --xattrs-include='*' --numeric-owner -C out/tree
[ ! -e out/tree/sbin/start-stop-daemon.REAL ] || mv out/tree/sbin/start-stop-daemon.REAL out/tree/sbin/start-stop-daemon

cd out
root_mib=$(($(du -sm tree | cut -f1) * 21 / 20 + 48))
truncate -s $(((ESP_MIB + root_mib + 2) * MIB)) debian-12.raw
sfdisk --quiet debian-12.raw <<END
label: gpt
start=1MiB, size=${ESP_MIB}MiB, type=uefi
start=$((1 + ESP_MIB))MiB, size=${root_mib}MiB, type=linux, name=root
END
mkfs.vfat -C esp $((ESP_MIB * 1024)) >/dev/null
mmd -i esp ::EFI ::EFI/BOOT
mcopy -i esp ../tmp/BOOTX64.EFI ::EFI/BOOT/
dd if=esp of=debian-12.raw bs=$MIB seek=1 conv=notrunc status=none
mkfs.ext4 -q -T default -U "$root_uuid" -d tree -E "offset=$(((1 + ESP_MIB) * MIB))" debian-12.raw "${root_mib}M"
