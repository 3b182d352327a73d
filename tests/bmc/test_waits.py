"""What a long wait costs a BMC."""

import pytest


@pytest.mark.slow
def test_a_two_minute_bios_job_costs_few_requests_and_connections(site, pool):
    lab = pool(1, vendor="idrac9", lab={"timing": {"job": "120s"}})
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}}, timeouts={"boot": "30m", "bmc": "5m", "power": "3m"})
    unread = lab["n1"]["requests"]
    site("discover")
    before = lab["n1"]
    one_reading = before["requests"] - unread
    assert site("up", "n1", "--reboot", "--yes").states == {"n1": "usable"}
    after = lab["n1"]
    assert (after["bios"]["NumLock"], [job["state"] for job in after["jobs"]]) == ("Off", ["Completed"])
    cost = {key: after[key] - before[key] for key in ("requests", "connections")}
    print(cost, one_reading)
    assert cost["requests"] - 2 * one_reading <= 35 and cost["connections"] <= 12
