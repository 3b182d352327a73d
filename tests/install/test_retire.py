"""`retire`, with and without a wipe, on simulated machines."""

import signal

import pytest

from harness import DISKS, MaasUser, host_entry, interrupt, wait_for
from images import small_image

WIPE = ("retire", "n1", "--wipe", "--yes")
HOLDING = [DISKS[1], {**DISKS[0], "holds": "data"}]


@pytest.fixture
def serving(site, pool):
    """Hosts of the pool that can boot the ramdisk."""

    def make(count=1, disks=HOLDING, **keys):
        lab = pool(count, netboot="on", disks=disks, **keys)
        site.write("images/debian-12.raw", small_image(site.directory))
        site.edit(
            profiles={"p": {"root_disk": {"serial": "BOOT"}}},
            timeouts=dict.fromkeys(["boot", "power", "bmc", "write", "first_boot"], "60s"),
        )
        return lab

    return make


def writes(lab, host="n1"):
    return sorted((write["disk"], write["what"]) for write in lab[host]["disk_writes"])


def results(result, host="n1"):
    return {drive["name"]: drive["result"] for drive in result.hosts[host]["erasure"]["drives"]}


def history(site, host="n1"):
    return [event["text"] for event in site("why", host).hosts[host]["history"]]


def start_stalled(site, lab, point):
    lab("fault", "n1", "stalls", point)
    run = site.start(*WIPE)
    wait_for(lambda: lab["n1"].get("stalled_at") == point, 90)
    return run


def test_a_retired_host_is_off_and_stays_out_until_it_is_named(site, serving):
    lab = serving(2)
    lab("fault", "n1", "failed-psu")
    assert site("retire", "--yes").status == site("retire", "n1").status == 2
    assert lab.writes("n1") == []

    result = site("retire", "n1", "--yes")
    assert (result.status, result.states, result.hosts["n1"]["drain_reason"]) == (0, {"n1": "drained"}, "retired")
    assert (lab.writes("n1"), lab["n1"]["power"], writes(lab)) == (["GracefulShutdown"], "off", [])

    requests = lab["n1"]["requests"]
    for command in ("up", "up --all", "watch --once", "discover", "validate", "pool resume --all", "status"):
        assert site(*command.split()).status == 0, command
    assert "host.drained" in site("power", "on", "--all", "--yes").codes["n1"]
    assert list(site("power", "cycle", "--all", "--yes").hosts) == ["n2"]
    assert (lab["n1"]["requests"], site("repairs").json["repairs"]) == (requests, [])
    assert site("status").hosts["n1"]["retired"] is True

    lab("repair", "n1", "failed-psu")
    site("up", "n1", "--yes")
    assert site("pool", "resume", "n1").states == {"n1": "usable"}


def test_a_host_whose_bmc_refuses_the_login_is_retired_and_reported(site, serving):
    lab = serving()
    lab("fault", "n1", "wrong-password")
    result = site("retire", "n1", "--yes")
    assert (result.status, result.hosts["n1"]["drain_reason"], lab["n1"]["power"]) == (1, "retired", "on")


def test_a_wipe_erases_every_local_drive_and_its_record_outlives_the_site_file(site, serving):
    more = [
        {"serial": "GOOD", "erasing": "sanitizes"},
        {"serial": "LIAR", "bus": "virtio", "erasing": "fakes-discard"},
        {"serial": "LUN", "bus": "fc", "holds": "data"},
    ]
    lab = serving(2, disks=HOLDING + more)
    refused = site.text("retire", "n1", "--wipe")
    assert refused.status == 2 and "ERASE ALL THE DRIVES" in refused.err and "LAB0001" in refused.err

    result = site.text(*WIPE)
    assert result.status == 0
    assert writes(lab) == [
        ("BOOT", "format"),
        ("DATA", "format"),
        ("GOOD", "sanitize-block"),
        ("LIAR", "discard"),
        ("LIAR", "overwrite"),
    ]
    assert (lab.writes("n1"), lab.writes("n2")) == (["GracefulShutdown", "boot:Pxe", "On", "ForceOff"], [])
    rows = {line.split()[0]: " ".join(line.split()) for line in result.out.splitlines() if line.strip()}
    assert "erased sanitize-block Purge" in rows["GOOD"] and "erased format Clear" in rows["DATA"]
    assert rows["DATA"].endswith("Z all 32 marks are gone") and rows["LUN"].endswith("it is a network volume")
    assert "skipped" in rows["LUN"] and "32 of 32 marks are still there" in rows["LIAR:"]

    site.edit(hosts=[host_entry(2)])
    kept = history(site)
    assert sum("was erased by" in text and "all 32 marks are gone" in text for text in kept) == 4
    assert "the wipe of the machine LAB0001 is complete, with 4 drives erased" in kept
    assert (site("forget", "n1").status, site("why", "n1").status) == (0, 2)


def test_a_wiped_host_can_be_installed_again(site, serving):
    serving()
    assert site(*WIPE).hosts["n1"]["erasure"]["complete"]
    assert site("up", "n1", "--yes").codes == {}
    assert site("pool", "resume", "n1").states == {"n1": "usable"}


def test_a_drive_that_keeps_its_data_or_has_gone_fails_the_wipe(site, serving):
    lab = serving(disks=[*HOLDING, {"serial": "STUCK", "erasing": "keeps-data"}, {"serial": "GONE"}])
    lab("fault", "n1", "missing-drive")
    result = site(*WIPE)
    assert results(result) == {"DATA": "erased", "BOOT": "erased", "STUCK": "failed", "GONE": "unreached"}
    assert (result.status, result.hosts["n1"]["erasure"]["complete"], lab["n1"]["power"]) == (1, False, "off")
    status = site("status")
    assert (status.status, sorted(status.codes["n1"])) == (1, ["erase.incomplete", "erase.not-erased"])


def test_nothing_is_erased_on_a_machine_that_is_not_the_bmcs(site, rack):
    lab = rack(1, netboot="on", disks=HOLDING, faults=["bmc-serial ANOTHER"])
    site.edit(timeouts=dict.fromkeys(["boot", "power", "bmc"], "60s"))
    result = site(*WIPE)
    assert (result.status, result.codes, writes(lab)) == (1, {"n1": ["install.wrong-machine"]}, [])
    assert "erasure" not in result.hosts["n1"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_wipe_that_is_cut_short_before_it_writes_leaves_the_host_as_it_was(site, serving, how):
    lab = serving(faults=["standing-override"])
    interrupt(site, start_stalled(site, lab, "kernel"), how)
    assert lab["n1"]["override"]["enabled"] == ("Disabled" if how == signal.SIGINT else "Continuous")
    lab("repair", "n1", "stalls")
    assert site("up").states == {"n1": "usable"}
    assert (writes(lab), lab["n1"]["netboots"], lab["n1"]["override"]["enabled"]) == ([], 1, "Disabled")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_only_another_wipe_finishes_one_that_has_begun(site, serving, how):
    lab = serving()
    interrupt(site, start_stalled(site, lab, "erase"), how)
    before = lab.writes("n1")
    assert site("up").status == 0
    for command in ("up", "reprovision", "retire"):
        result = site(command, "n1", "--yes")
        assert (result.status, result.codes) == (1, {"n1": ["erase.unfinished"]})
    assert "retire n1" in site("why", "n1").hosts["n1"]["next"]
    assert lab.writes("n1") == before

    lab("repair", "n1", "stalls")
    result = site(*WIPE)
    assert (result.status, results(result)) == (0, {"DATA": "erased", "BOOT": "erased"})
    assert (writes(lab), lab["n1"]["netboots"]) == ([("BOOT", "format"), ("DATA", "format")], 1)


@pytest.fixture
def deployed(site, maas):
    def make(**more):
        lab = maas(timing={"erase": "0.2s"}, disks=[{**DISKS[0], "holds": "partitions"}, DISKS[1]], **more)
        assert site("up").states == {"n1": "usable"}
        return lab

    return make


def test_a_maas_site_releases_the_machine_refuses_a_wipe_and_has_a_way_back(site, deployed):
    lab = deployed()
    refused = site.text(*WIPE)
    assert (refused.status, lab.machines["n1"]["status"]) == (2, "Deployed") and "--erase-data" in refused.err

    result = site("retire", "n1", "--yes")
    machine = lab.machines["n1"]
    assert (result.status, machine["status"], machine["pool"], lab["n1"]["power"]) == (0, "Ready", "default", "off")
    assert (lab["n1"]["disks"][0]["wipes"], site("retire", "n1", "--yes").status) == (0, 0)

    assert site("reprovision", "n1", "--yes").codes == {}
    assert site("pool", "resume", "n1").states == {"n1": "usable"}


@pytest.mark.parametrize("power", ["manual", "maas"])
def test_a_release_that_erases_needs_its_own_consent_and_is_not_called_verified(site, deployed, power):
    lab = deployed(mode=power)
    lab("fault", "maas", "erase-on-release")
    refused = site("retire", "n1", "--yes")
    assert (refused.status, refused.states, refused.codes) == (1, {"n1": "usable"}, {"n1": ["maas.erase-all"]})
    assert "n1: NOT retired" in site.text("retire", "n1", "--yes").out
    assert (lab.machines["n1"]["status"], lab["n1"]["power"]) == ("Deployed", "on")

    result = site("retire", "n1", "--erase-data", "--yes")
    assert (result.status, lab.machines["n1"]["status"], lab["n1"]["power"]) == (0, "Ready", "off")
    assert lab["n1"]["disks"][0]["wipes"] == 1
    assert power == "maas" or lab["n1"]["override"]["enabled"] == "Disabled"  # MAAS's own driver leaves one
    assert "not verified" in result.hosts["n1"]["changes"][0] and "erasure" not in result.hosts["n1"]


def test_an_erase_by_maas_that_never_boots_is_reported_and_can_be_started_again(site, deployed):
    lab = deployed()
    lab("fault", "maas", "erase-on-release")
    lab("fault", "n1", "stuck-in-post")
    site.edit(timeouts={"boot": "1s"})
    assert site("retire", "n1", "--erase-data", "--yes").codes == {"n1": ["maas.erasing"]}
    assert lab["n1"]["override"]["enabled"] == "Disabled"
    assert "erase.unfinished" in site("up", "n1", "--yes").codes["n1"]

    lab("repair", "n1", "stuck-in-post")
    site.edit(timeouts={"boot": "60s"})
    assert (site("retire", "n1", "--yes").status, lab["n1"]["disks"][0]["wipes"]) == (1, 0)
    assert (site("retire", "n1", "--erase-data", "--yes").codes, lab["n1"]["disks"][0]["wipes"]) == ({}, 1)


def test_a_locked_machine_is_left_in_service(site, deployed):
    lab = deployed()
    MaasUser(site)("POST", f"machines/{lab.machines['n1']['system_id']}/?op=lock")
    result = site("retire", "n1", "--yes")
    assert (result.status, result.states, lab["n1"]["power"]) == (1, {"n1": "usable"}, "on")


def test_a_wipe_waits_for_the_hosts_jobs_and_a_dry_run_changes_nothing(site, serving):
    lab = serving()
    job = site.write("job", "")
    site.edit(scheduler={"drain": "touch drained", "idle": "test ! -e job", "resume": "rm -f drained"})
    assert (site(*WIPE, "--dry-run").status, lab.writes("n1")) == (0, [])
    busy = site(*WIPE, "--wait", "1s")
    assert (busy.status, busy.states, lab.writes("n1")) == (1, {"n1": "usable"}, [])
    assert not (site.directory / "drained").exists()

    run = site.start(*WIPE)
    wait_for(lambda: "jobs to end" in site("status").hosts["n1"].get("waiting", ""), 90)
    assert (lab.writes("n1"), (site.directory / "drained").exists()) == ([], True)
    job.unlink()
    assert site.finish(run).hosts["n1"]["erasure"]["complete"]
    assert (site.directory / "drained").exists()


def test_a_wipe_rolls_through_its_hosts_and_puts_back_one_whose_ramdisk_never_boots(site, serving):
    lab = serving(3)
    site.edit(rollout={"max_unavailable": 1})
    assert site("retire", "n[1-2]", "--wipe", "--yes").states == {"n1": "drained", "n2": "drained"}

    site.edit(timeouts={"boot": "1s"})
    lab("fault", "n3", "stalls", "dhcp")
    result = site("retire", "n3", "--wipe", "--yes")
    assert (result.status, result.codes, "retired" in result.hosts["n3"]) == (1, {"n3": ["boot.no-dhcp"]}, False)
    assert (writes(lab, "n3"), lab["n3"]["power"], lab["n3"]["override"]["enabled"]) == ([], "on", "Disabled")
