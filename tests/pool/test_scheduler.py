"""A scheduler that is three commands mirrors the pool, through crashes, outages, renames and drops."""

import re

import pytest

from harness import host_entry, wait_for
from hook_log import LOG, messages

# A drained node has a file with its reason. A file `fail` or `hang` spoils every call, the latter once it is made.
SCRIPT = """
echo "$1 $RACKWAKE_HOST" >>calls
[ ! -e fail ] || { echo token-in-output; echo token-in-output >&2; exit 3; }
case $1 in
drain) printf %s "$RACKWAKE_REASON" >"drained/$RACKWAKE_HOST" ;;
resume) rm -f "drained/$RACKWAKE_HOST" ;;
esac
[ ! -e hang ] || { touch hanging; exec sleep 60; }
"""
WATCH = ("watch", "--once", "--clean-rounds", "1")


class Commands:
    def __init__(self, site):
        self.here = site.directory
        (self.here / "drained").mkdir()
        site.write("calls", "")
        site.write("scheduler.sh", SCRIPT)
        site.edit(scheduler={verb: f"exec sh scheduler.sh {verb}" for verb in ("drain", "idle", "resume")})

    @property
    def drained(self):
        return {path.name: path.read_text() for path in (self.here / "drained").iterdir()}

    @property
    def calls(self):
        return (self.here / "calls").read_text().splitlines()

    def spoil(self, how):
        (self.here / how).touch()

    def mend(self):
        for name in ("fail", "hang", "hanging"):
            (self.here / name).unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("pbs", "slurm"),
        ({"drain": "true", "resume": "true"}, "'idle'"),
        ({"drain": "true", "idle": " ", "resume": "true"}, "empty"),
        ({"slurm": {}, "idle": "true"}, "give one of"),
        ({"slurm": {"on": "-oProxyCommand=x"}}, "a host such as"),
        ({"slurm": {"host": "login1"}}, "unknown key"),
        ({"kubernetes": {"url": "https://k8s"}}, "'token'"),
        ({"kubernetes": {"url": "https://a:b@k8s", "token": "t"}}, "no password"),
        ({"kubernetes": {"url": "https://k8s", "token": "t", "context": "c"}}, "give either"),
        ({"kubernetes": {"token": "t"}}, "only with 'url'"),
    ],
)
def test_a_bad_scheduler_is_refused_with_its_place(site, scheduler, message):
    site.edit(version=1, hosts=[{"name": "n1"}], scheduler=scheduler)
    result = site.text("check")
    assert result.status == 2 and message in result.err and re.search(r"site.yaml:\d+:\d+", result.err)


def test_hosts_are_drained_with_their_reasons_and_only_those_are_resumed(site, pool):
    lab = pool(3)
    scheduler = Commands(site)
    site.edit(hosts=[*site.content["hosts"], host_entry(4)])
    lab("fault", "n1", "failed-psu")
    site("plan")
    assert scheduler.calls == []
    site(*WATCH)
    assert site("pool", "drain", "n2", "--reason", '$(touch pwned); "x" ' + "é" * 180).status == 0
    drained = scheduler.drained
    assert drained.pop("n1").startswith("rackwake: bmc.psu: ")
    assert drained == {"n2": "rackwake: $(touch pwned); 'x' ".ljust(200, "é"), "n4": "rackwake: not in the pool"}
    told = scheduler.calls
    site(*WATCH)
    assert scheduler.calls == told and not (site.directory / "pwned").exists()
    lab("repair", "n1", "all")
    site(*WATCH)
    site("pool", "resume", "n2")
    assert (scheduler.calls[len(told) :], list(scheduler.drained)) == (["resume n1", "resume n2"], ["n4"])


def test_a_host_is_drained_while_it_is_installed(site, maas):
    lab = maas(timing={"deploy": "2s"})
    scheduler = Commands(site)
    run = site.start("up")
    wait_for(lambda: lab.machines)
    assert list(scheduler.drained) == ["n1"]
    assert site.finish(run).states == {"n1": "usable"}
    assert scheduler.calls == ["drain n1", "resume n1"]


def test_the_schedulers_secret_is_needed_only_when_there_is_something_to_tell(site, pool):
    pool(1)
    site.edit(scheduler={"kubernetes": {"url": "https://127.0.0.1:1", "token": {"env": "UNSET"}}})
    assert site("validate").status == 0
    result = site("pool", "drain", "n1")
    assert result.states == {"n1": "drained"} and "cannot get this secret" in result.json["alarms"][0]


def test_a_crash_just_after_the_scheduler_was_told_ends_right_in_both_directions(site, pool):
    lab = pool(1)
    scheduler = Commands(site)

    def crash():
        scheduler.spoil("hang")
        run = site.start(*WATCH)
        wait_for((site.directory / "hanging").exists)
        run.kill()
        run.wait()
        scheduler.mend()

    lab("fault", "n1", "failed-psu")
    crash()
    assert list(scheduler.drained) == ["n1"]
    lab("repair", "n1", "all")
    assert (site(*WATCH).states, scheduler.drained) == ({"n1": "usable"}, {})

    lab("fault", "n1", "failed-psu")
    site(*WATCH)
    lab("repair", "n1", "all")
    crash()
    assert scheduler.drained == {}
    lab("fault", "n1", "failed-psu")
    assert (site(*WATCH).states, list(scheduler.drained)) == ({"n1": "faulted"}, ["n1"])


def test_a_failure_is_one_alarm_and_a_run_on_any_other_host_tries_again(site, pool):
    pool(3)
    scheduler = Commands(site)
    scheduler.spoil("fail")
    result = site("pool", "drain", "n[1-2]")
    (alarm,) = result.json["alarms"]
    assert result.status == 1 and "n[1-2]: the `drain` command failed: it ended with status 3" in alarm
    assert "token-in-output" not in result.out + result.err
    assert scheduler.calls.count("drain n1") > 1
    scheduler.mend()
    result = site("validate", "n3")
    assert (result.status, list(result.hosts), sorted(scheduler.drained)) == (0, ["n3"], ["n1", "n2"])


def test_a_silent_scheduler_is_not_waited_for_once_for_each_host(site):
    site.edit(version=1, hosts=[{"name": "n[1-500]"}], timeouts={"scheduler": "3s"})
    scheduler = Commands(site)
    scheduler.spoil("hang")
    (alarm,) = site("pool", "drain", "--all").json["alarms"]
    assert "n[1-500]" in alarm and "did not end within 3s" in alarm
    assert len(scheduler.calls) < 100


def test_a_drain_reaches_the_scheduler_while_another_run_holds_the_host(site, maas):
    lab = maas(timing={"deploy": "10m"})
    site.edit(timeouts={"deploy": "10m"})
    scheduler = Commands(site)
    holder = site.start("up")
    wait_for(lambda: lab.machines)
    assert site("pool", "drain", "n1", "--reason", "fan").status == 0
    assert (scheduler.drained, holder.poll()) == ({"n1": "rackwake: fan"}, None)


@pytest.mark.parametrize(
    ("idle", "message"),
    [("./missing.sh", "status 127"), ("./site.yaml", "status 126"), ("sleep 60", "within 1s"), ("kill $$", "signal")],
)
def test_an_idle_command_that_cannot_answer_never_means_idle(site, pool, idle, message):
    lab = pool(1)
    Commands(site)
    site.edit(scheduler={"idle": idle}, timeouts={"scheduler": "1s" if "sleep" in idle else "1m"})
    result = site("power", "cycle", "n1", "--yes")
    assert result.status == 2 and "the `idle` command failed" in result.err and message in result.err
    assert lab.writes("n1") == []


def test_several_hosts_are_asked_at_once_whether_they_are_idle(site, pool):
    pool(3)
    Commands(site)
    meet = "touch asked-$RACKWAKE_HOST; until [ -e asked-n1 -a -e asked-n2 -a -e asked-n3 ]; do sleep 0.05; done"
    site.edit(scheduler={"idle": meet + "; [ $RACKWAKE_HOST != n1 ]"})
    order = site("power", "cycle", "--all", "--dry-run").json["rollout"]["order"]
    assert [(host["name"], "jobs" in host) for host in order] == [("n2", False), ("n3", False), ("n1", True)]


def heard(site):
    return [(one["host"], one["state"]) for one in messages(site) if one["event"] == "state"]


@pytest.fixture
def mirrored(site, maas):
    """Makes usable hosts in MAAS, and then gives the site a scheduler and a hook."""

    def make(count):
        lab = maas(count)
        assert site("up").status == 0
        site.edit(hooks=[LOG])
        return lab, Commands(site)

    return make


def pools(lab):
    return {name: machine["pool"] for name, machine in lab.machines.items()}


def test_a_dropped_host_leaves_the_pool_everywhere_and_may_come_back(site, mirrored):
    lab, scheduler = mirrored(3)
    hosts = site.content["hosts"]
    site.edit(hosts=hosts[:2])
    assert site("status").status == 0 and scheduler.calls == []
    (alarm,) = site("validate", "n1").json["alarms"]
    assert "no longer has n3" in alarm
    assert scheduler.drained == {"n3": "rackwake: no longer in the site file"}
    assert (pools(lab), heard(site)) == ({"n1": "usable", "n2": "usable", "n3": "default"}, [("n3", "dropped")])
    assert site("validate", "n1").status == 0 and len(scheduler.calls) == 1

    site.edit(hosts=hosts)
    assert site("validate", "n3").states == {"n3": "usable"}
    assert (scheduler.drained, pools(lab)["n3"], heard(site)[-1]) == ({}, "usable", ("n3", "usable"))


def test_a_part_of_the_site_drains_nothing_and_forget_tells_everyone_first(site, mirrored):
    lab, scheduler = mirrored(4)
    site.edit(hosts=site.content["hosts"][:1])
    (alarm,) = site(*WATCH).json["alarms"]
    assert "3 usable hosts are not in the site file (n[2-4])" in alarm
    refused = site("forget", "--all")
    assert refused.status == 2 and "--yes" in refused.err
    assert (scheduler.calls, set(pools(lab).values()), heard(site)) == ([], {"usable"}, [])

    scheduler.spoil("fail")
    refused = site("forget", "--all", "--yes")
    assert refused.status == 2 and "nothing was forgotten" in refused.err and "status 3" in refused.err
    assert len(site("status").json["dropped"]) == 3
    scheduler.mend()
    assert list(site("forget", "--all").hosts) == ["n2", "n3", "n4"]
    assert sorted(scheduler.drained) == sorted(name for name, pool in pools(lab).items() if pool == "default")
    assert sorted(heard(site)) == [("n2", "dropped"), ("n3", "dropped"), ("n4", "dropped")]
    assert len(scheduler.drained) == 3 and "dropped" not in site("status").json


def test_everyone_follows_a_new_name_and_the_old_one_leaves_service(site, mirrored):
    lab, scheduler = mirrored(1)
    site.edit(hosts=[{**host_entry(1), "name": "gpu1"}])
    assert site(*WATCH).states == {"gpu1": "usable"}
    assert (scheduler.drained, pools(lab)) == ({"n1": "rackwake: renamed to gpu1"}, {"gpu1": "usable"})
    assert sorted(heard(site)) == [("gpu1", "usable"), ("n1", "dropped")]

    site.edit(hosts=[host_entry(1)])
    assert site(*WATCH).states == {"n1": "usable"}
    assert (scheduler.drained, pools(lab)) == ({"gpu1": "rackwake: renamed to n1"}, {"n1": "usable"})


def test_hosts_that_exchange_names_take_their_drains_along(site, mirrored):
    lab, scheduler = mirrored(2)
    site("pool", "drain", "n1", "--reason", "fan")
    one, two = (host_entry(i, serial=f"LAB000{i}") for i in (1, 2))
    site.edit(hosts=[{**one, "name": "n2"}, {**two, "name": "n1"}])
    site(*WATCH)
    site(*WATCH)
    assert (scheduler.drained, pools(lab)) == ({"n2": "rackwake: fan"}, {"n1": "usable", "n2": "default"})
    assert site("status").codes == {}
