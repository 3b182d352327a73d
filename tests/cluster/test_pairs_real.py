"""`rackwake test pairs` with the real iperf3, on hosts whose links the kernel throttles."""

import pytest

from harness import interrupt, wait_for
from real_hosts import RealHosts


@pytest.fixture
def hosts(site):
    """Every link is limited, so that the rates do not depend on how busy this machine is."""
    made = RealHosts(site, 5)
    for name in made.names:
        made.throttle(name, "100mbit")
    assert set(site("adopt", "--all").states.values()) == {"usable"}
    return made


def running(hosts):
    return [line for name in hosts.running for line in hosts.processes(name)]


@pytest.mark.slow
def test_a_throttled_host_and_a_missing_one_are_named_and_no_other(site, hosts):
    hosts.throttle("n2", "10mbit")
    hosts.stop("n4")
    result = site("test", "pairs", "--all", "--duration", "2s", "--yes")
    assert (result.status, result.json["tool"]) == (1, "iperf3")
    assert result.codes == {"n2": ["test-pairs.ethernet"], "n4": ["ssh.unreachable"]}
    assert [name for name, state in result.states.items() if state == "usable"] == ["n1", "n3", "n5"]
    assert running(hosts) == []

    hosts.throttle("n2", "100mbit")
    mended = site("test", "pairs", "n[1-3]", "--duration", "2s", "--yes")
    assert (mended.status, set(mended.states.values())) == (0, {"usable"})


@pytest.mark.slow
def test_a_host_that_dies_under_load_costs_its_partner_nothing(site, hosts):
    site.edit(timeouts={"ssh": "10s"})
    run = site.start("test", "pairs", "--all", "--duration", "2s", "--yes")
    wait_for(lambda: any("iperf3 -p" in line for line in hosts.processes("n2")), 120)
    hosts.stop("n2")
    result = site.finish(run)
    assert list(result.codes) == [name for name, state in result.states.items() if state != "usable"] == ["n2"]
    assert running(hosts) == []


def test_nothing_is_left_running_after_ctrl_c(site, hosts):
    run = site.start("test", "pairs", "--all", "--duration", "60s", "--yes")
    wait_for(lambda: any(line.startswith("iperf3 -p") for line in running(hosts)), 120)
    result = interrupt(site, run)
    assert (result.status, result.json["tested"]) == (1, False)
    wait_for(lambda: not running(hosts), 10)
    assert set(site("status").states.values()) == {"usable"}
