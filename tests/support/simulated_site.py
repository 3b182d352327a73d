"""The simulated site of examples/sim, and the code that each of its faults must raise."""

import contextlib
import re
import shutil
import subprocess

from harness import TOP, Lab, plan_cables

CODES = {
    "dead-bmc": "bmc.unreachable",
    "wrong-password": "bmc.login",
    "failed-psu": "bmc.psu",
    "unplugged": "cabling.no-link",
    "swap": "cabling.swapped",
    "missing-drive": "bmc.drive",
    "narrow-link": "pcie.narrow",
    "clock": "clock.skew",
    "fails-deployment": "maas.deployment-failed",
    "gpu-ecc": "gpu.ecc",
    "gpu-remap": "gpu.remap-pending",
    "gpu-throttled": "gpu.throttled",
    "gpu-unrepairable": "gpu.unrepairable",
    "gpu-power-capped": "gpu.power-limit",
    "fabric-unhealthy": "nvlink.fabric",
    "nvlink-down": "nvlink.down",
    "fabric-manager-down": "nvlink.fabric-manager",
    "xid": "kernel-log.xid",
    "ib-down": "infiniband.down",
    "ib-slow": "infiniband.slow",
    "no-peermem": "infiniband.gpudirect",
    "slow-link": "pcie.slow",
    "acs-on": "pcie.acs",
    "hung-drive": "disks.hung",
    "worn-drive": "disks.smart",
    "full-disk": "disks.full",
    "capped-cpu": "cpu.capped",
    "lost-memory": "memory.missing",
    "degraded-pool": "zfs.degraded",
    "dead-service": "software.service",
}


@contextlib.contextmanager
def start(site, seed=1, quick=False, faults=True):
    """A `quick` one has no delays."""
    shutil.copytree(TOP / "examples/sim", site.directory, dirs_exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site.directory / "id_ed25519"], check=True)
    text = (site.directory / "lab.yaml").read_text().replace("seed: 1,", f"seed: {seed},")
    for key in ["bmc", "timing"] * quick + ["random_faults"] * (not faults):
        text = re.sub(rf"(?m)^{key}:.*\n", "", text)
    site.write("lab.yaml", text.replace("latency: 20ms", "") if quick else text)
    lab = Lab(site, None)
    try:
        yield lab
    finally:
        site.close()
        lab.close()


def keep_racks(site, count):
    """Cuts the site down to its first racks. The lab's other machines stay off."""
    site.edit(hosts=site.content["hosts"][:count])
    cables = [
        (f"gpu[001-{16 * count:03}]:NIC.{port}", f"leaf[01-{count:02}]{side}:Ethernet1/[1-16]")
        for port, side in ((1, "a"), (2, "b"))
    ]
    plan_cables(site, *cables)
