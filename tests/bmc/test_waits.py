"""What a long wait costs a BMC."""

import pytest

from harness import wait_for


@pytest.mark.slow
def test_a_two_minute_bios_job_costs_few_requests_and_connections(site, pool):
    lab = pool(1, vendor="idrac9", lab={"timing": {"job": "120s"}})
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}}, timeouts={"boot": "30m", "bmc": "5m", "power": "3m"})
    unread = lab["n1"]["requests"]
    site("discover")
    one_reading = lab["n1"]["requests"] - unread
    run = site.start("up", "n1", "--reboot", "--yes")
    wait_for(lambda: "On" in lab.writes("n1"))
    before = lab["n1"]
    assert site.finish(run).states == {"n1": "usable"}
    after = lab["n1"]
    assert (after["bios"]["NumLock"], [job["state"] for job in after["jobs"]]) == ("Off", ["Completed"])
    cost = {key: after[key] - before[key] for key in ("requests", "connections")}
    print(cost)
    assert cost["requests"] - one_reading <= 20 and cost["connections"] <= 12
    assert site("validate").states == {"n1": "usable"}
