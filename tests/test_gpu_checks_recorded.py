"""The GPU side's checks on the output of real tools. The verdicts are model-labelled."""

import pytest

from harness import reference
from snapshots import codes, judge

FILES = {
    "dmesg": "dmesg.txt",
    "nvidia-smi": "nvidia-smi.xml",
    "nvidia-smi-nvlink": "nvlink.txt",
    "nccl-tests": "nccl.txt",
    "sysfs": "infiniband.txt",
}
ONE, EIGHT = {"gpus": {"count": 1}}, {"gpus": {"count": 8}}
NCCL = {"load": {"nccl": "all_reduce_perf", "busbw": 200}}


@pytest.mark.parametrize(
    ("check", "sample", "expect", "verdict", "found"),
    [
        ("kernel-log", "dmesg/h100_boot_decode-iso.log", {}, "pass", ""),
        ("kernel-log", "dmesg/kmsg_nvswitch.log", {}, "pass", ""),
        ("kernel-log", "dmesg/pcie-limited-by.log", {}, "fail", "pcie-limited"),
        ("kernel-log", "dmesg/xid119_human-time.log", {}, "fail", "xid"),
        ("kernel-log", "dmesg/xid79_sxid20034.log", {}, "fail", "off-bus sxid"),
        ("kernel-log", "dmesg/xid94-64_sxid12028.log", {}, "fail", "xid xid-minor sxid-minor"),
        ("gpu", "nvidia-smi/lost-gpu_message.txt", EIGHT, "fail", "lost"),
        ("gpu", "nvidia-smi/q-x_a100_535_mig.xml", {"gpus": {"count": 4}}, "unknown", "unknown"),
        ("gpu", "nvidia-smi/q-x_a10g_515_idle.xml", ONE, "fail", "narrow"),
        ("gpu", "nvidia-smi/q-x_a10g_515_idle.xml", ONE | {"pcie": [{"id": "10de:2237", "width": 8}]}, "pass", ""),
        ("gpu", "nvidia-smi/q-x_h100x8_570.xml", EIGHT, "pass", ""),
        (
            "gpu",
            "nvidia-smi/q-x_h100x8_570.xml",
            EIGHT | {"pcie": [{"id": "10de:2330", "speed": 32}]},
            "fail",
            "slow-link",
        ),
        ("gpu", "nvidia-smi/q-x_rtx4000_595_ecc-off.xml", ONE, "fail", "ecc-off"),
        ("nvlink", "nvidia-smi-nvlink/status_h100_590.txt", {"gpus": {"count": 1, "nvlinks": 18}}, "pass", ""),
        (
            "nvlink",
            "nvidia-smi-nvlink/status_v100x8_inactive.txt",
            {"gpus": {"count": 7, "nvlinks": 6}},
            "fail",
            "down",
        ),
        ("load", "nccl-tests/allreduce_a100x8_old-columns.txt", NCCL, "pass", ""),
        ("load", "nccl-tests/allreduce_h100x16.txt", NCCL, "pass", ""),
        ("load", "nccl-tests/allreduce_ipoib_slow.txt", NCCL, "fail", "slow"),
        ("infiniband", "sysfs/dgx-a100_good.txt", {"infiniband": {"count": 8, "rate": 200}}, "pass", ""),
        ("infiniband", "sysfs/dgx-a100_ib-init.txt", {"infiniband": {"count": 8, "rate": 200}}, "fail", "no-manager"),
        ("infiniband", "sysfs/infiniband_h100.txt", {"infiniband": {"count": 8, "rate": 400}}, "warn", "saturated"),
    ],
)
def test_the_sample_gets_its_verdict(site, check, sample, expect, verdict, found):
    files = {FILES[sample.split("/")[0]]: reference(f"checks/{sample}").read_bytes()}
    result, *seen = codes(judge(site, check, files, {"expect": expect}))
    assert (result, set(seen)) == (verdict, {f"{check}.{code}" for code in found.split()})
