"""A real VM gets new parts."""

import subprocess

import pytest

from guests import console, disk_file, marker, ssh
from images import small_image

pytestmark = pytest.mark.vm

DISKS = [{"serial": "BOOT", "size": "4GiB"}, {"serial": "DATA", "size": "8GiB"}]


def test_a_new_nic_and_root_disk_need_a_reinstall_and_a_new_board_only_a_boot_entry(bench):
    """The first install only puts the old parts on record, so its image is small and starts nothing. The second goes
    by HTTP boot, with a compressed image."""
    site, lab = bench.site, bench.start({"disks": DISKS})
    site.write("small", small_image(site.directory))
    profile = {"image": "small", "root_disk": {"size": "4GiB"}, "bios": {"SysProfile": "Performance"}}
    site.edit(profiles={"p": profile}, timeouts={"first_boot": "1s"})
    assert site("up").codes == {"n1": ["boot.no-os"]}

    lab("replace", "n1", "nic", "NIC.1")
    lab("replace", "n1", "drive", "BOOT")
    subprocess.run(["zstd", "-q", "--fast", "images/debian-12.raw", "-o", "packed"], cwd=site.directory, check=True)
    site.edit(profiles={"p": {"image": "packed", "boot": {"method": "http"}}}, timeouts={"first_boot": "10m"})
    host = site("reprovision", "n1", "--replaced", "--yes").hosts["n1"]
    assert (host["state"], host["root_disks"]) == ("usable", ["BOOT-R1"])
    assert '"UEFI HTTPv4' in console(lab)
    assert "sent /" not in (site.directory / "site.db-netboot/br0/dnsmasq.log").read_text()  # nothing by TFTP
    story = site.text("why", "n1").out
    assert "replaced drive" in story and "replaced NIC" in story
    ssh(site, "echo precious >kept; sync")
    installed = marker(disk_file(lab, "BOOT-R1"))

    lab("replace", "n1", "board")
    host = site("up", "n1", "--replaced").hosts["n1"]
    assert (host["state"], host["changes"][-1]) == ("usable", "made a boot entry for the root disk")
    assert lab["n1"]["bios"]["SysProfile"] == "Performance"
    said = ssh(site, "cat kept; sudo efibootmgr")
    assert said.startswith("precious\n") and "rackwake" in said
    assert (marker(disk_file(lab, "BOOT-R1")), disk_file(lab, "DATA").stat().st_blocks) == (installed, 0)

    assert site("power", "off", "n1", "--graceful", "--yes").status == 0
    assert (lab.writes("n1")[-1], lab["n1"]["power"]) == ("GracefulShutdown", "off")
