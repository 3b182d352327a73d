"""`rackwake test pairs` with the real ib_write_bw, over Soft-RoCE between four VMs."""

import pytest

from roce_hosts import RoceHosts

pytestmark = [pytest.mark.vm, pytest.mark.rdma]

# Emulated machines reach 0.007 to 0.06 Gb/s, as they happen to get the processor. So the median says little here.
MARK = 0.002
PAIRS = ["test", "pairs", "--yes", "--duration", "8s", "--tolerance", "95", "--args", "-s 16384 -q 1 -t 8 -u 20"]


def failures(result):
    """A busy VM's clock may warn."""
    hosts = result.hosts.values()
    return [(h["name"], f["code"], f.get("subject")) for h in hosts for f in h["findings"] if f["result"] != "warn"]


def test_a_throttled_host_is_named_and_no_other(site):
    hosts = RoceHosts(site, 4)
    site.edit(
        profiles={"p": {"expect": {"infiniband": {"roce": True}, "tests": {"bandwidth": MARK}}}},
        timeouts={"ssh": "2m", "probe": "5m"},
    )
    assert set(site("adopt", "--all").states.values()) == {"usable"}
    hosts.throttle("n3", "500kbit")
    result = site(*PAIRS, "--all")
    print({key: result.json[key] for key in ("grid", "rounds")}, result.json["faults"])
    assert (result.status, result.json["tool"]) == (1, "ib_write_bw")
    assert failures(result) == [("n3", "test-pairs.slow", "rxe0")]
    assert [name for name, state in result.states.items() if state != "usable"] == ["n3"]
    assert [hosts.ssh(name, "pidof ib_write_bw; true") for name in hosts.names] == [""] * 4
