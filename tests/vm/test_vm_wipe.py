"""A real wipe: the ramdisk, nvme-cli, and a drive that says that it discards and does not."""

import pytest

from guests import disk_file

pytestmark = pytest.mark.vm

DISKS = [
    {"serial": "NVME", "size": "64MiB", "sector_size": 4096},
    {"serial": "LIAR", "size": "64MiB", "bus": "virtio", "erasing": "fakes-discard"},
]


def test_a_wipe_leaves_no_planted_data_and_catches_a_drive_that_only_pretends_to_discard(bench):
    site, lab = bench.site, bench.start({"disks": DISKS})
    files = [disk_file(lab, disk["serial"]) for disk in DISKS]
    for path in files:
        path.write_bytes(b"a tenant's data " * (path.stat().st_size // 16))

    result = site("retire", "n1", "--wipe", "--yes")

    assert (result.status, result.codes, lab["n1"]["power"]) == (0, {}, "off")
    assert [path.read_bytes() == bytes(64 << 20) for path in files] == [True] * len(DISKS)
    drives = result.hosts["n1"]["erasure"]["drives"]
    caught = {"method": "discard", "outcome": "the drive reported success, but 32 of 32 marks are still there"}
    assert {drive["serial"]: (drive["method"], drive["class"], drive.get("tried")) for drive in drives} == {
        "NVME": ("format", "Clear", None),
        "LIAR": ("overwrite", "Clear", [caught]),
    }
