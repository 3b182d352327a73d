"""The network boot of simulated machines."""

import subprocess

import pytest

from guests import play_the_script
from harness import DISKS, ENVIRONMENT, LAB


def test_the_simulated_ramdisk_answers_as_the_real_one_does(site, rack):
    lab = rack(1, netboot="on", disks=DISKS)
    site.edit(profiles={"p": {"root_disk": {"serial": "ABSENT"}}}, timeouts={"boot": "60s", "bmc": "20s"})
    assert site("up").codes == {"n1": ["install.no-disk"]}
    play_the_script(site, "BOOT")
    record = lab["n1"]["disk_writes"]
    assert {write["disk"] for write in record} == {"BOOT"}
    assert [write["what"] for write in record[-5:]] == ["writing", "image", "seed", "done", "wipe"]


@pytest.mark.parametrize(("keys", "others"), [({"maas": {}}, []), ({}, [{"name": "vm", "bmc": "127.77.0.2"}])])
def test_it_is_refused_beside_maas_or_a_vm(site, keys, others):
    booting = {"name": "n1", "bmc": "127.77.0.1", "machine": "simulated", "netboot": "on"}
    file = site.write("lab.yaml", {"version": 1, "hosts": [booting, *others], **keys})
    result = subprocess.run([LAB, "run", file, "true"], env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 2 and "`netboot: on` needs" in result.stderr
