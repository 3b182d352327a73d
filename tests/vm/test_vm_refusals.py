"""What the real ramdisk refuses to write, booted by proxy DHCP beside another server. These run in order.

A refusal leaves the ramdisk running, so most of them share one boot.
"""

import gzip
import lzma
import os
import subprocess
from pathlib import Path

import pytest

from harness import Lab, host_entry, wait_for

pytestmark = pytest.mark.vm

DISKS = [
    {"serial": "USED", "size": "1GiB"},
    {"serial": "BLANK", "size": "1GiB"},
    {"serial": "SMALL", "size": "20MiB"},
    {"serial": "NATIVE4K", "size": "2GiB", "sector_size": 4096},
]
# The site's own DHCP server, on a machine of its own.
OTHER_SERVER = """
ip link add cable type veth peer name wire && ip link set cable master br0 up || exit
unshare --net sh -c 'until ip link set wire up; do sleep 0.1; done 2>/dev/null; ip address add 10.77.0.2/16 dev wire
    exec /usr/sbin/dnsmasq -d -C /dev/null -p 0 -9 -5 -F 10.77.9.1,10.77.9.9' &
until [ "$(readlink /proc/$!/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done
ip link set wire netns $! && echo $! && read -r _; kill $!
"""


def small_image(site, partition_type):
    script = f"""
        rm -f small.raw esp; truncate -s 16M small.raw
        printf 'label: gpt\\nstart=1MiB, size=8MiB, type={partition_type}\\n' | sfdisk -q small.raw
        mkfs.vfat -C esp 8192; mmd -i esp ::EFI ::EFI/BOOT; mcopy -i esp key.pub ::EFI/BOOT/BOOTX64.EFI
        dd if=esp of=small.raw bs=1M seek=1 conv=notrunc
    """
    path = f"{os.environ['PATH']}:/usr/sbin"
    subprocess.run(["sh", "-ec", script], cwd=site.directory, env={"PATH": path}, check=True, capture_output=True)
    return (site.directory / "small.raw").read_bytes()


@pytest.fixture(scope="module")
def site(vm_site):
    vm_site.write("image", small_image(vm_site, "uefi"))
    vm_site.edit(install={"netboot": {"dhcp": "proxy", "image": "image"}}, profiles={"p": {"bios": {"NumLock": "Off"}}})
    return vm_site


@pytest.fixture(scope="module")
def lab(site):
    made = Lab(site, [{"name": "n1", "bmc": "127.77.0.1", "disks": DISKS}])
    server = site.spawn("sh", "-c", OTHER_SERVER, stdin=subprocess.PIPE)
    assert server.stdout.readline()
    with open(disk(made, "USED"), "r+b") as used:
        used.write(b"somebody's data")
    yield made
    server.communicate("", timeout=10)
    made.close()


def disk(lab, serial):
    return next(Path(entry["path"]) for entry in lab["n1"]["disks"] if entry["serial"] == serial)


def blocks(lab):
    return [disk(lab, entry["serial"]).stat().st_blocks for entry in DISKS]


def head(lab, serial, length):
    with open(disk(lab, serial), "rb") as file:
        return file.read(length)


def up(site, root_disk, *flags, **more):
    site.edit(hosts=[host_entry(1, root_disk=root_disk, **more)])
    return site("up", *flags).finding("n1")


@pytest.mark.parametrize(
    ("root_disk", "code", "words"),
    [
        ({"size": "1GiB"}, "install.several-disks", "2 disks match"),
        ({"serial": "ABSENT"}, "install.no-disk", "USED (QEMU"),
        ({"serial": "SMALL"}, "install.image-misfit", "needs 26 MiB"),
        ({"serial": "NATIVE4K"}, "install.image-misfit", "4096-byte sectors"),
        ({"serial": "USED"}, "host.in-use", "data of no known kind"),
    ],
)
def test_a_refusal_writes_nothing(site, lab, root_disk, code, words):
    before = blocks(lab)
    finding = up(site, root_disk)
    assert finding["code"] == code and words in finding["message"]
    assert (blocks(lab), lab["n1"]["netboots"]) == (before, 1)


def test_a_host_in_use_gets_its_power_and_bios_back(lab):
    assert (lab["n1"]["power"], lab["n1"]["pending_bios"]) == ("off", {"NumLock": "On"})


def test_a_machine_that_is_not_its_bmcs_is_not_written(site, lab):
    lab("fault", "n1", "bmc-serial", "ANOTHER")
    site.delete_ledger()
    assert up(site, {"serial": "BLANK"})["code"] == "install.wrong-machine"
    assert disk(lab, "BLANK").stat().st_blocks == 0
    lab("repair", "n1", "bmc-serial")
    assert site("trust", "n1").status == 0


def test_an_image_that_does_not_arrive_whole_is_not_booted(site, lab):
    site.edit(hosts=[host_entry(1, root_disk={"serial": "USED"}, serial="LAB0001")])
    run = site.start("up", "--all", "--erase-existing", "--reboot", "--yes")
    wait_for(lambda: lab["n1"]["netboots"] == 3)
    with open(site.directory / "image", "r+b") as image:
        image.seek(12 << 20)
        image.write(b"damage")
    finding = site.finish(run).finding("n1")
    assert finding["code"] == "install.write-failed" and "reads back with the checksum" in finding["message"]
    assert b"somebody" not in head(lab, "USED", 512)


def test_a_gzip_image_arrives_whole_and_needs_an_efi_partition(site, lab):
    site.write("image", gzip.compress(small_image(site, "linux")))
    assert "no EFI system partition" in up(site, {"serial": "USED"})["message"]


def test_an_xz_image_is_written_and_a_system_that_never_comes_up_is_reported(site, lab):
    raw = small_image(site, "uefi")
    site.write("image", lzma.compress(raw))
    site.edit(timeouts={"first_boot": "1s"})
    assert up(site, {"serial": "USED"})["code"] == "boot.no-os"
    assert head(lab, "USED", 9 << 20)[1 << 20 :] == raw[1 << 20 : 9 << 20]
    assert lab["n1"]["netboots"] == 3


def test_a_root_does_not_move_while_a_kept_disk_holds_a_copy_of_the_image(site, lab):
    with open(disk(lab, "SMALL"), "r+b") as kept:
        kept.write((site.directory / "small.raw").read_bytes())
    before = [head(lab, entry["serial"], 16 << 20) for entry in DISKS]
    site.edit(hosts=[host_entry(1, root_disk={"serial": "BLANK"})])
    finding = site("reprovision", "n1", "--yes").finding("n1")
    assert (finding["code"], finding["subject"]) == ("install.other-disk", "SMALL")
    assert "`rackwake reprovision n1 --erase-disk SMALL`" in finding["message"]
    assert [head(lab, entry["serial"], 16 << 20) for entry in DISKS] == before


def signatures(lab, serial):
    """What is found where the two partition tables, the image's filesystem, the seed and the marker begin."""
    places = {
        512: b"EFI PART",
        -512: b"EFI PART",
        (1 << 20) + 54: b"FAT",
        (-10 << 20) + 54: b"FAT",
        -2 << 20: b"rackwake",
    }
    found = []
    with open(disk(lab, serial), "rb") as file:
        for offset, word in places.items():
            file.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
            found += [word] if file.read(len(word)) == word else []
    return found


def test_a_root_that_moves_leaves_nothing_to_boot_or_mount_in_its_place(site, lab):
    with open(disk(lab, "NATIVE4K"), "r+b") as kept:
        kept.write(b"somebody's data")
    assert (len(signatures(lab, "USED")), len(signatures(lab, "SMALL"))) == (5, 2)
    host = site("reprovision", "n1", "--erase-disk", "SMALL", "--erase-disk", "NATIVE4K", "--yes").hosts["n1"]
    assert ([finding["code"] for finding in host["findings"]], host["root_disks"]) == (["boot.no-os"], ["BLANK"])
    assert signatures(lab, "USED") == signatures(lab, "SMALL") == []
    assert head(lab, "BLANK", 9 << 20)[1 << 20 :] == (site.directory / "small.raw").read_bytes()[1 << 20 : 9 << 20]
    assert head(lab, "NATIVE4K", 15) == b"somebody's data"
