"""Disabled links on ibsim, with the real opensm and ibportstate; and the fabric in `watch`, with hosts of the lab."""

import signal
from datetime import datetime, timedelta

import pytest

from fabrics import Fabric, Simulator, Tools, faulty, plan, two_tiers
from harness import wait_for
from job_queue import JobQueue
from real_hosts import RealHosts
from ufm import Events

CABLES = two_tiers()
UPLINK, UPLINK_NAME = ("leaf1", 35), "leaf1:35 spine2:1"
RAIL, RAIL_NAME = ("leaf2", 3), "leaf2:3 n3:mlx5_1"


def make_fabric(site, pool, **machine):
    lab = pool(4, **machine)
    site.write("cabling.yaml", plan(CABLES))
    site.edit(cabling="cabling.yaml", timeouts={"settle": "1s"})
    return lab, Fabric(CABLES, described=True)


def simulate(site, fabric):
    """The tools and opensm attach to the first node, which is n1's first adapter."""
    simulator = Simulator(site, fabric)
    simulator.start_manager()
    assert faulty(simulator.check()) == []
    return simulator


def replug(simulator, end):
    simulator.replug(end)
    wait_for(lambda: simulator.check().json["links"] == len(CABLES), 60)


@pytest.mark.slow
def test_on_ibsim_a_link_is_disabled_shown_as_such_and_enabled(site, pool):
    simulator = simulate(site, make_fabric(site, pool)[1])
    assert simulator("fabric", "disable", "spine2:1").status == 2
    assert simulator.port_state(UPLINK) == "LinkUp"
    assert simulator("fabric", "disable", "spine2:1", "--yes").status == 0
    assert simulator.port_state(UPLINK) == "Disabled"
    result = simulator.check()
    assert (faulty(result), result.json["links"]) == ([("disabled", UPLINK_NAME)], len(CABLES) - 1)
    assert (site("cabling").json["moves"], len(site("repairs").json["repairs"])) == ([], 1)

    assert simulator("fabric", "enable", "leaf1:35", "--yes").json["enabled"][0]["is_up"] is False
    assert simulator.port_state(UPLINK) == "Polling"
    replug(simulator, UPLINK)
    assert (faulty(simulator.check()), site("repairs").json["repairs"]) == ([], [])
    assert len(site("pool", "list").hosts) == 4

    simulator.manager.send_signal(signal.SIGKILL)
    statuses = [simulator("fabric", "disable", f"leaf2:{port}", "--yes").status for port in (33, 34, 35, 36)]
    assert statuses == [0, 0, 0, 2], "without a subnet manager it goes by directed routes, and keeps the last uplink"
    assert simulator("repairs", "close", "leaf2:33", "--did", "new cable").status == 0
    assert len(site("cabling").json["disabled"]) == 2


@pytest.mark.slow
def test_a_hosts_link_is_cut_only_once_it_is_drained_and_idle(site, pool):
    simulator = simulate(site, make_fabric(site, pool)[1])
    queue = JobQueue(site)
    queue.start_job("n3")

    def refusal():
        result = simulator("fabric", "disable", "n3:mlx5_1", "--yes")
        assert (result.status, simulator.port_state(RAIL)) == (2, "LinkUp")
        return result.err

    assert "rackwake pool drain n3" in refusal()
    site("pool", "drain", "n3", "--reason", "bad rail")
    assert "n3 still runs" in refusal()
    queue.end_job("n3")
    queue.set_down(True)
    assert "not known whether n3 runs jobs" in refusal()
    queue.set_down(False)
    assert simulator("fabric", "disable", "n3:mlx5_1", "--yes").status == 0
    assert (simulator.port_state(RAIL), faulty(simulator.check())) == ("Disabled", [("disabled", RAIL_NAME)])
    assert (site("pool", "resume", "n3").codes, queue.drained) == ({"n3": ["fabric.disabled"]}, {"n3"})

    assert simulator("repairs", "close", "n3", "--did", "new cable").codes == {}
    assert simulator.port_state(RAIL) == "Polling"
    replug(simulator, RAIL)
    site("pool", "resume", "n3")
    assert (site("status").states["n3"], queue.drained) == ("usable", set())


def test_without_a_scheduler_gpu_processes_are_jobs(site, pool):
    lab, fabric = make_fabric(site, pool, pcie=[{"id": "10de:2330", "count": 1}], platform={"gpus": {"count": 1}})
    Tools(site, fabric)
    site.write("bin/ibportstate", '#!/bin/sh\necho "$@" >>asked\necho PhysLinkState:....LinkUp\n').chmod(0o755)
    lab("fault", "n3", "gpu-busy")
    site("pool", "drain", "n3", "--reason", "bad rail")
    result = site("fabric", "disable", "n3:mlx5_1", "--yes")
    assert (result.status, "GPU process 4242" in result.err) == (2, True)
    assert "disable" not in (site.directory / "asked").read_text()


def test_the_tools_run_on_the_sites_choice_of_host(site):
    hosts = RealHosts(site, 1)
    site.write("net", Fabric(CABLES, described="with switches").text())
    hosts.stand_in("n1", "ibnetdiscover", f"cat {site.directory}/net")
    state = hosts.home("n1") / "state"
    state.write_text("LinkUp")
    hosts.stand_in(
        "n1",
        "ibportstate",
        f"""echo PhysLinkState:....$(cat {state})
        case $4 in disable) echo Disabled >{state} ;; enable) echo LinkUp >{state} ;; esac""",
    )
    assert site("fabric", "disable", "leaf1:35", "--yes", "--on", "n1").status == 0
    assert state.read_text() == "Disabled\n"
    assert (site("repairs", "close", "1", "--did", "new cable").status, state.read_text()) == (0, "LinkUp\n")
    site.edit(fabric={"on": "n1"})
    assert site("fabric").json["links"] == len(CABLES)


def test_watch_reads_the_fabric_and_its_trouble_stops_no_hosts_round(site, pool):
    lab, fabric = make_fabric(site, pool)
    tools, queue = Tools(site, fabric), JobQueue(site)
    events = Events(fabric, datetime.now() - timedelta(hours=1)).port(917, ("n3", "mlx5_1"))
    site.write("event.log", events.log())
    assert "fabric" not in site("watch", "--once").json

    site.edit(fabric={"log": "event.log"})
    result = site("watch", "--once")
    assert (result.status, faulty(result), result.states["n3"]) == (1, [("errors", RAIL_NAME)], "faulted")
    assert queue.drained == {"n3"}
    assert site("repairs", "close", "n3", "--did", "new optic").states == {"n3": "usable"}
    assert site("watch", "--once").status == 0

    site.write("ibnetdiscover.out", "")
    site.edit(fabric={"log": "gone.log"})
    lab("fault", "n2", "clock", "600")
    result = site("watch", "--once")
    assert (result.codes, len(result.json["alarms"]), faulty(result)) == ({"n2": ["clock.skew"]}, 2, [])

    tools.show()
    site.edit(fabric={"log": "event.log"})
    lab("repair", "n2", "all")
    printed = site.text("watch", "--rounds", "3", "--interval", "10ms")
    assert (printed.status, len(site("pool", "list").hosts)) == (0, 4)


def test_a_host_that_ufm_has_lost_leaves_the_pool_unless_it_was_switched_off(site, pool):
    _, fabric = make_fabric(site, pool)
    site.write("saved/ibnetdiscover.txt", fabric.text())
    site("power", "off", "n2", "--yes")
    events = Events(fabric).links(329, "n2").device(331, "n2").links(329, "n3").device(331, "n3")
    result = site("fabric", "--from", "saved", "--events", site.write("events", events.log()))
    assert (faulty(result), result.states) == ([("host-down", "n3")], {"n3": "faulted"})
    assert site("fabric", "--from", "saved").json["hosts"] == []
