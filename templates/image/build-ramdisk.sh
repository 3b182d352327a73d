#!/bin/sh
# An mmdebstrap hook: packs the few programs and drivers that the ramdisk needs from the extracted
# packages in $1, into $1/out/kernel and $1/out/initrd.
set -eu
root=$1
stage=$root/stage
PATH=$PATH:/usr/sbin:/sbin
version=$(ls "$root/lib/modules")
mkdir -p "$root/out" "$stage"
cd "$stage"
mkdir -p usr/bin usr/lib usr/lib64 dev proc sys run mnt etc root/.ssh
ln -s bin usr/sbin
ln -s usr/bin usr/sbin usr/lib usr/lib64 .

# Copies files from the root, to the same place or to its twin under /usr.
take() {
    for path; do
        mkdir -p "./${path%/*}"
        cp -aL "$root/$path" "./${path%/*}/"
    done
}

take_program() {
    path=$(cd "$root" && for directory in bin sbin usr/bin usr/sbin lib/udev; do
        [ ! -f "$directory/$1" ] || echo "$directory/$1"
    done | head -n 1)
    take "${path:?there is no program $1}"
    # shellcheck disable=SC2046 # library paths have no spaces
    take $(chroot "$root" /lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 --list "/$path" | awk '$2 == "=>" && $1 !~ /^\// { print $3 }')
}

for program in busybox dash dropbear dropbearkey udevadm ata_id scsi_id kmod lsblk wipefs sfdisk blockdev flock \
    mkfs.fat efibootmgr dd cksum zstd xz nvme blkdiscard; do
    take_program $program
done
cp "$root/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" lib64/
take lib/x86_64-linux-gnu/libgcc_s.so.1 lib/udev/rules.d/60-persistent-storage.rules lib/udev/rules.d/80-drivers.rules
mkdir -p lib/systemd
ln -s /bin/udevadm lib/systemd/systemd-udevd
ln -s kmod bin/modprobe
ln -s mkfs.fat bin/mkfs.vfat
ln -s dash bin/sh # busybox's shell would prefer its own applets to the programs above
for applet in $(chroot . /bin/busybox --list); do
    [ -e "bin/$applet" ] || ln -s busybox "bin/$applet"
done

for part in drivers/net/ethernet drivers/net/phy drivers/net/mdio drivers/net/virtio_net.ko drivers/virtio \
    drivers/nvme/host drivers/ata drivers/scsi drivers/block/virtio_blk.ko drivers/message drivers/pci \
    fs/fat fs/efivarfs fs/nls/nls_ascii.ko fs/nls/nls_cp437.ko fs/nls/nls_utf8.ko crypto/crc32c_generic.ko; do
    [ ! -e "$root/lib/modules/$version/kernel/$part" ] || find "$root/lib/modules/$version/kernel/$part" -name '*.ko'
done | sed 's|.*/||; s|\.ko$||' >"$root/modules"
depmod -b "$root" "$version"
# shellcheck disable=SC2046 # module paths have no spaces
take $(xargs modprobe -C /dev/null -d "$root" -S "$version" -a --show-depends <"$root/modules" |
    sed -n 's|^insmod .*\(/lib/modules/[^ ]*\).*|\1|p' | sort -u)
take "lib/modules/$version/modules.order" "lib/modules/$version/modules.builtin" "lib/modules/$version/modules.builtin.modinfo"
depmod -b . "$version"
[ ! -d "$root/lib/firmware" ] || take lib/firmware

echo 'root:x:0:0:root:/root:/bin/sh' >etc/passwd
echo 'root:x:0:' >etc/group
chmod 700 root root/.ssh
install -m 755 "$root/ramdisk-init.sh" init
find . | cpio --quiet -o -H newc -R 0:0 | zstd -q -9 >"$root/out/initrd"
cp "$root/boot/vmlinuz-$version" "$root/out/kernel"
