#!/bin/sh
# build.sh ramdisk|disk generic|cloud DIRECTORY [MIRROR]
# Runs in a directory that holds the other build files, and leaves its results in DIRECTORY.
set -eu
part=$1 flavour=$2 out=$3
shift 3

case $flavour in
cloud) kernel=linux-image-cloud-amd64 ;;
*) kernel=linux-image-amd64,firmware-bnx2,firmware-bnx2x,firmware-qlogic ;;
esac
set -- --architectures=amd64 --components=main,non-free-firmware --format=null bookworm /dev/null "$@"

if [ "$part" = ramdisk ]; then
    mmdebstrap --variant=extract \
        --include="$kernel,busybox,dash,dropbear-bin,udev,kmod,util-linux,fdisk,dosfstools,efibootmgr,coreutils,zstd,xz-utils,nvme-cli" \
        --extract-hook='copy-in build-ramdisk.sh ramdisk-init.sh /' \
        --extract-hook="sh \"\$1/build-ramdisk.sh\" \"\$1\"" \
        --extract-hook='download /out/kernel kernel' --extract-hook='download /out/initrd initrd' "$@"
    mv kernel initrd "$out"
else
    system=systemd-sysv,udev,dbus,systemd-resolved,initramfs-tools,grub-efi-amd64-bin,efibootmgr,e2fsprogs,zstd
    services=openssh-server,sudo,cloud-init,cloud-guest-utils,fdisk,netplan.io,iproute2,lldpd,chrony
    mmdebstrap --variant=apt --include="$kernel,$system,$services,ca-certificates" \
        --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
        --customize-hook='copy-in build-image.sh /' \
        --customize-hook="sh \"\$1/build-image.sh\" \"\$1\"" \
        --customize-hook='download /out/debian-12.raw debian-12.raw' "$@"
    fallocate --dig-holes debian-12.raw || true
    mv debian-12.raw "$out"
fi
