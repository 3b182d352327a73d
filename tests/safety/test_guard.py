"""Our own trouble is not the fleet's, and the fleet's is not ours."""

import subprocess

import pytest

from harness import interrupt

GPUS = {"pcie": [{"id": "10de:2330", "count": 2}], "platform": {"gpus": {"count": 2}}}


def usable(site):
    listed = list(site("pool", "list").hosts)
    assert site.text("pool", "export").out.split() == listed
    assert sorted(site("pool", "pick", len(listed)).hosts) == sorted(listed)
    return listed


def gpu_pool(site, rack, count):
    lab = rack(count, installed=True, **GPUS)
    site.edit(profiles={"p": {"expect": {"gpus": {"count": 2}}}})
    assert set(site("adopt", "--all").states.values()) == {"usable"}
    return lab


def test_different_faults_do_not_add_up_to_an_alarm(site, rack):
    lab = gpu_pool(site, rack, 5)
    for host, fault in {"n1": "gpu-ecc", "n2": "failed-fan", "n3": "clock 600", "n4": "missing-gpu"}.items():
        lab("fault", host, *fault.split())
    assert "alarms" not in site("watch", "--once").json
    assert usable(site) == ["n5"]


def test_a_hardware_fault_removes_hosts_until_it_has_removed_many_in_a_day(site, rack):
    lab = gpu_pool(site, rack, 6)
    lab("fault", "n[1-3]", "gpu-ecc")
    assert "alarms" not in site("validate").json
    lab("fault", "n4", "gpu-ecc")
    (alarm,) = site("validate", "n4").json["alarms"]
    assert "gpu.ecc (after 3 others in the last day)" in alarm
    assert usable(site) == ["n4", "n5", "n6"]
    site("validate", "n4", "--remove-failed")
    assert usable(site) == ["n5", "n6"]


def test_a_changed_profile_holds_back_only_its_own_mismatches(site, rack):
    lab = gpu_pool(site, rack, 5)
    site.edit(profiles={"p": {"expect": {"gpus": {"count": 8}}}})
    lab("fault", "n1", "gpu-ecc")
    assert len(site("validate").json["alarms"]) == 1
    assert usable(site) == ["n2", "n3", "n4", "n5"]


@pytest.mark.parametrize(
    "mistake",
    [
        {"expect": {"gpus": {"driver": "1.0"}}},
        {"expect": {"software": {"kernel": "1.0"}}},
        {"expect": {"firmware": {"BIOS": "0.0.1"}}},
        {"checks": [{"name": "mine", "command": "exit 2"}]},
    ],
)
def test_a_mistake_in_the_profile_that_is_taken_back_leaves_no_trace(site, rack, mistake):
    gpu_pool(site, rack, 4)
    right = site.content
    site.edit(profiles={"p": mistake})
    assert len(site("watch", "--once").json["alarms"]) == 1
    site.write("site.yaml", right)
    result = site("watch", "--once")
    assert (result.status, result.codes, len(usable(site))) == (0, {}, 4)


def test_a_change_elsewhere_in_the_profile_excuses_no_lost_gpu(site, rack):
    lab = gpu_pool(site, rack, 4)
    site.edit(profiles={"p": {"expect": {"storage": {"full": 99}}}})
    lab("fault", "n[1-3]", "missing-gpu")
    assert "alarms" not in site("validate").json
    assert usable(site) == ["n4"]


def test_ctrl_c_judges_by_the_hosts_that_were_reached(site, pool):
    pool(40)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site.directory / "wrong"], check=True)
    site.edit(ssh={"key": "wrong"}, limits={"connections": 1})
    run = site.start("validate")
    refusals = (line for line in run.stderr if "ssh.login" in line)
    for _ in range(3):
        next(refusals)
    result = interrupt(site, run)
    assert len(result.json["alarms"]) == 1 and any(host.get("interrupted") for host in result.hosts.values())
    assert len(usable(site)) == 40
