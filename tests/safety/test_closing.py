"""What lets a host into the pool, and what closes a finding: a pass since its last boot, or a waiver in date."""

import datetime

import pytest

from harness import ALL_AT_ONCE, FakeClock, host_entry, plan_cables, wait_for
from hook_log import LOG, messages

H100 = "10de:2330"
GPUS = [{"id": H100, "count": 2}]


def expect(site, keys):
    site.edit(profiles={"p": {"expect": None}})
    site.edit(profiles={"p": {"expect": keys}})


def restart_behind_our_back(site, lab):
    boots = lab["n1"]["boots"]
    assert site("power", "cycle", "n1", "--yes", "--state", "theirs.db").status == 0
    wait_for(lambda: lab["n1"]["boots"] > boots and site("validate", "--state", "theirs.db").codes.get("n1") is None)


def test_passes_from_before_a_restart_pool_nobody(site, pool):
    lab = pool(1, pcie=GPUS)
    lab("fault", "n1", "clock", "600")
    assert site("validate").states == {"n1": "faulted"}
    lab("repair", "n1", "clock")
    restart_behind_our_back(site, lab)
    result = site.text("validate", "--only", "clock")
    assert (
        "n1 (installed):  bmc pass  clock pass\n" in result.out
        and "not every check has run since the last boot" in result.out
    )
    owed = site("validate", "--only", "gpu").hosts["n1"]["checks_owed"]
    assert "kernel-log" in owed and not {"clock", "gpu"} & set(owed)
    assert site("validate").states == {"n1": "usable"}


def test_a_host_seen_to_have_restarted_leaves_the_pool_until_all_checks_have_run(site, pool):
    lab = pool(1)
    assert site("validate", "--only", "clock").states == {"n1": "usable"}
    restart_behind_our_back(site, lab)
    assert site("validate", "--only", "clock").states == {"n1": "installed"}
    assert site("validate").states == {"n1": "usable"}
    restart_behind_our_back(site, lab)
    site.edit(hooks=[LOG])
    assert (site("validate").states, messages(site)) == ({"n1": "usable"}, [])


def test_one_check_is_enough_within_a_boot_unless_more_is_asked_meanwhile(site, pool):
    lab = pool(1)
    for more, state in [({}, "usable"), ({"software": {"kernel": "9.*"}}, "installed")]:
        lab("fault", "n1", "clock", "600")
        assert site("validate").states == {"n1": "faulted"}
        lab("repair", "n1", "clock")
        expect(site, more)
        assert site("validate", "--only", "clock").states == {"n1": state}


WRONG = {
    "gpu.driver": ({"gpus": {"driver": "999.*"}}, {"gpus": {}}, {"gpus": {"driver": "570.*"}}),
    "gpu.missing": ({"gpus": {"count": 3}}, {}, {"gpus": {"count": 2}}),
    "software.kernel": ({"software": {"kernel": "9.*"}}, {}, {"software": {"kernel": "5.*"}}),
    "software.module": (
        {"software": {"modules": ["nvme", "nvmee"]}},
        {"software": {"modules": ["nvme"]}},
        {"software": {"modules": ["nvme", "zfs"]}},
    ),
    "pcie.missing": ({"pcie": [{"id": "10de:2331", "count": 2}]}, {"pcie": []}, {"pcie": GPUS}),
    "disks.missing": ({"disks": [{"size": "9TB"}]}, {}, {"disks": [{"size": "480GB"}]}),
}


@pytest.mark.parametrize("code", WRONG)
def test_dropping_an_expectation_closes_nothing_and_correcting_it_does(site, pool, code):
    pool(1, pcie=GPUS, disks=[{"size": "480GB"}], platform={"software": {"modules": ["zfs"]}})
    wrong, dropped, corrected = WRONG[code]
    expect(site, wrong)
    assert site("validate").codes == {"n1": [code]}
    expect(site, dropped)
    for _ in range(2):
        result = site("validate")
        assert (result.status, result.states, result.codes) == (1, {"n1": "faulted"}, {"n1": [code]})
    assert result.finding("n1")["remedy"].count("with the right value in the site file") == 1
    expect(site, corrected)
    result = site("validate")
    assert (result.states, result.codes) == ({"n1": "usable"}, {})


def test_a_repair_closes_a_finding_whose_expectation_is_gone(site, pool):
    lab = pool(1, pcie=GPUS)
    expect(site, {"gpus": {"driver": "570.*"}})
    lab("fault", "n1", "gpu-driver")
    site("validate")
    site.edit(profiles={"other": {"bmc": site.content["profiles"]["p"]["bmc"]}}, hosts=[host_entry(1, profile="other")])
    assert site("validate").codes == {"n1": ["gpu.driver"]}
    lab("repair", "n1", "gpu-driver")
    assert site("validate").states == {"n1": "usable"}


def test_turning_a_check_off_closes_nothing(site, pool):
    pool(1, pcie=GPUS)("fault", "n1", "gpu-ecc")
    site("validate")
    expect(site, {"gpus": {"count": 0}})
    assert site("validate").codes == {"n1": ["gpu.ecc"]}
    site.edit(waivers=[{"hosts": "n1", "code": "gpu.ecc", "reason": "for now", "until": "2999-01-01"}])
    assert site("validate").states == {"n1": "usable"}
    site.edit(waivers=[])
    assert site("status").states == {"n1": "faulted"}


def test_dropping_what_the_bmc_was_judged_by_closes_nothing(site, pool):
    pool(1)
    expect(site, {"nics": {"count": 9}})
    assert site("up").codes == {"n1": ["bmc.nic"]}
    expect(site, {})
    assert site("up").codes == {"n1": ["bmc.nic"]}
    expect(site, {"nics": {"count": 1}})
    assert site("up").states == {"n1": "usable"}


def test_dropping_a_cable_from_the_plan_closes_nothing(site, pool):
    pool(1, cables=["leaf:Eth1/1", "leaf:Eth1/2"])
    first = ("n1:NIC.1", "leaf:Eth1/1")
    plan_cables(site, first, ("n1:NIC.2", "leaf:Eth1/9"))
    assert site("validate").codes == {"n1": ["cabling.wrong-port"]}
    plan_cables(site, first)
    assert "cabling.wrong-port" in site("validate").codes["n1"]
    plan_cables(site, first, ("n1:NIC.2", "leaf:Eth1/2"))
    assert site("validate").codes == {}


def test_a_reinstall_repeats_a_failed_burn_in(site, maas):
    lab = maas(1, pcie=GPUS)
    site("up")
    lab("fault", "n1", "gpu-fails-under-load")
    assert site("validate", "--long", "n1", "--yes").codes == {"n1": ["load.error"]}
    result = site("reprovision", "n1", "--yes")
    assert (result.states, result.codes) == ({"n1": "faulted"}, {"n1": ["load.error"]})
    assert "starting a burn-in" in result.err and "closed" not in site.text("pool", "history", "n1").out
    lab("repair", "n1", "all")
    assert site("up").states == {"n1": "usable"}


def test_a_reinstall_forgets_no_lost_gpu(site, maas):
    lab = maas(1, pcie=GPUS)
    site("up")
    lab("fault", "n1", "missing-gpu")
    assert site("reprovision", "n1", "--yes").codes == {"n1": ["gpu.missing"]}


def test_gpus_that_were_not_loaded_are_named_and_keep_their_failure(site, pool):
    lab = pool(2, pcie=GPUS)
    site.edit(rollout=ALL_AT_ONCE)
    lab("fault", "n1", "gpu-fails-under-load")
    assert site("validate", "--long", "--all", "--yes").codes == {"n1": ["load.error"]}
    lab("fault", "n[1-2]", "no-dcgm")
    result = site("validate", "--long", "--all", "--yes")
    assert result.codes == {"n1": ["load.error", "load.gpus-idle"], "n2": ["load.gpus-idle"]}
    assert result.states == {"n1": "faulted", "n2": "usable"}
    assert "the GPUs were not loaded: DCGM is not installed" in result.finding("n2")["message"]


@pytest.mark.parametrize("loss", ["no-dcgm", "dcgmi: 0", "dcgmi: 1"])
def test_a_restart_with_the_gpus_loaded_outlasts_a_burn_in_that_leaves_them_idle(site, pool, loss):
    lab = pool(2, pcie=GPUS)
    site.edit(rollout=ALL_AT_ONCE)
    lab("fault", "n2", "no-dcgm")
    lab("fault", "n[1-2]", "crashes-under-load")
    assert site("validate", "--long", "--all", "--yes").codes == {"n1": ["load.error"], "n2": ["load.error"]}
    lab("repair", "n[1-2]", "crashes-under-load")
    if loss == "no-dcgm":
        lab("fault", "n1", "no-dcgm")
    else:
        expect(site, {"load": {"dcgmi": int(loss[-1])}})
    assert site("validate", "--long", "n1", "--yes").states == {"n1": "faulted"}
    lab("repair", "n1", "all")
    expect(site, {"load": {"dcgmi": 3}})
    assert site("validate", "--long", "n1", "--yes").states == {"n1": "usable"}
    expect(site, None)
    assert site("validate", "--long", "n2", "--yes").states == {"n2": "usable"}, "its GPUs were never loaded"


@pytest.mark.parametrize("ending", ["date", "removal"])
def test_the_end_of_a_waiver_counts_at_once_and_the_next_run_tells_of_it(site, maas, ending):
    lab = maas(2, pcie=GPUS)
    lab("fault", "n1", "gpu-ecc")
    tomorrow = datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=1)
    site.edit(waivers=[{"hosts": "n1", "code": "gpu.ecc", "reason": "a [loan]", "until": str(tomorrow)}])
    assert set(site("up").states.values()) == {"usable"}
    site.edit(hooks=[LOG])
    if ending == "date":
        clock = FakeClock(site)
        site.prefix += ["env", *(f"{name}={value}" for name, value in clock.settings.items())]
        clock.set_day(3)
    else:
        site.edit(waivers=[])
    host = site("status").hosts["n1"]
    assert (host["state"], host["checks"]["gpu"], host["findings"][0]["result"]) == ("faulted", "fail", "fail")
    assert "loan" not in host["findings"][0]["message"]
    for view in (["list"], ["export", "--format", "slurm-nodes"], ["pick", "1"]):
        out = site.text("pool", *view).out
        assert "n2" in out and "n1" not in out
    assert (messages(site), lab.machines["n1"]["pool"]) == ([], "usable")

    site("discover", "n2")
    assert [(one["host"], one["state"]) for one in messages(site) if one["event"] == "state"] == [("n1", "faulted")]
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("default", ["rackwake-gpu-ecc"])


def test_a_waived_burn_in_is_owed_again_when_the_waiver_ends(site, rack):
    rack(1, installed=True)
    expect(site, {"load": {"required": True, "duration": "1s"}})
    site.edit(waivers=[{"hosts": "n1", "code": "load.unknown", "reason": "no time"}])
    assert site("adopt", "n1").states == {"n1": "usable"}
    site.edit(waivers=[])
    assert site("status").states == {"n1": "faulted"}
    result = site("up")
    assert (result.states, result.hosts["n1"]["checks"]["load"]) == ({"n1": "usable"}, "pass")


def test_a_waived_unknown_closes_no_failure(site, pool):
    lab = pool(1, pcie=[{"id": H100, "count": 1}])
    lab("fault", "n1", "gpu-ecc")
    expect(site, {"gpus": {"count": 1}})
    site("validate")
    site.write("templates/probe-gpu.sh", "")
    site.edit(templates="templates", waivers=[{"hosts": "n1", "code": "gpu.unknown", "reason": "no tool"}])
    result = site("validate")
    assert result.states == {"n1": "faulted"} and "gpu.ecc" in result.codes["n1"]
