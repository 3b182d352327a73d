"""Small disk images, made by the real tools, for installs whose system need not run."""

import os
import subprocess

MIB = 1 << 20


def small_image(directory, partition_type="uefi", loader="BOOTX64.EFI"):
    """The bytes of a 2 MiB GPT disk with one FAT partition, which begins at 1 MiB. Its loader is no program."""
    script = f"""
        rm -f small.raw esp; truncate -s 2M small.raw; echo no program >loader
        echo 'start=1MiB, size=512KiB, type={partition_type}' | sfdisk -q --label gpt small.raw
        mkfs.vfat -C esp 512; mmd -i esp ::EFI ::EFI/BOOT; mcopy -i esp loader ::EFI/BOOT/{loader}
        dd if=esp of=small.raw bs=1M seek=1 conv=notrunc status=none
    """
    path = f"{os.environ['PATH']}:/usr/sbin"
    subprocess.run(["sh", "-ec", script], cwd=directory, env={"PATH": path}, check=True, stdout=subprocess.DEVNULL)
    return (directory / "small.raw").read_bytes()


def compressed(image, program):
    return subprocess.run([program, "-c"], input=image, check=True, stdout=subprocess.PIPE).stdout
