"""Which disks an install through MAAS may write, and when a working host may be given up for one."""

import pytest

from harness import DISKS, MaasUser, wait_for

DATA, BOOT = DISKS
WITH_DATA = [{**DATA, "holds": "filesystem"}, BOOT]


def wipes(lab):
    return [disk["wipes"] for disk in lab["n1"]["disks"]]


def everything(lab):
    return lab.machines, lab.writes("n1"), lab["n1"]["power"], wipes(lab)


def choose(site, **root_disk):
    site.edit(profiles={"p": {"root_disk": None}})
    site.edit(profiles={"p": {"root_disk": root_disk}})


def assert_refused_in_service(site, lab, code, *flags):
    before = everything(lab)
    result = site("reprovision", "n1", "--yes", *flags)
    assert (result.status, result.codes) == (1, {"n1": [code]})
    assert everything(lab) == before
    status = site("status")
    assert (status.states, status.codes) == ({"n1": "usable"}, {})


@pytest.mark.parametrize(
    "other",
    [{"serial": "BOOT"}, {"serial": "BOOT2", "model": "X"}, {"serial": "1", "model": "BOOT"}],
    ids=["shared", "contained", "in-the-model"],
)
def test_a_disk_that_the_installer_could_take_for_the_root_is_not_written(site, maas, other):
    lab = maas(disks=[{**DATA, **other, "holds": "partitions"}, BOOT])
    choose(site, size="480GB")
    assert site("up").codes == {"n1": ["maas.ambiguous-disk"]}
    assert (wipes(lab), lab.machines, lab["n1"]["power"]) == ([0, 0], {}, "off")


def test_a_serial_that_only_contains_another_is_no_doubt(site, maas):
    lab = maas(disks=[{**DATA, "serial": "BOO", "holds": "partitions"}, BOOT])
    assert (site("up").states, wipes(lab)) == ({"n1": "usable"}, [0, 1])


def test_a_working_host_is_not_released_for_a_root_with_a_twin(site, maas):
    lab = maas(disks=[{"serial": "TWIN", "size": "1TB"}, {**DATA, "serial": "TWIN", "holds": "filesystem"}, BOOT])
    site("up")
    choose(site, size="1TB")
    assert_refused_in_service(site, lab, "maas.ambiguous-disk")


def test_a_disk_that_looks_blank_is_not_wiped(site, maas):
    lab = maas()
    assert site("up").states == site("reprovision", "n1", "--yes").states == {"n1": "usable"}
    assert wipes(lab) == [0, 2]


def test_another_disks_loader_stops_the_install_until_that_disk_is_named(site, maas):
    lab = maas(disks=[{**DATA, "holds": "system"}, {"serial": "KEPT", "size": "1TB", "holds": "partitions"}, BOOT])
    result = site("up")
    assert (result.codes, result.finding("n1")["subject"]) == ({"n1": ["maas.other-loader"]}, "DATA")
    assert (wipes(lab), lab.machines) == ([0, 0, 0], {})
    result = site("reprovision", "n1", "--erase-disk", "DATA", "--erase-disk", "KEPT", "--yes")
    assert (result.states, wipes(lab)) == ({"n1": "usable"}, [1, 0, 1])


def test_a_working_host_is_not_released_while_another_disk_has_a_loader(site, maas):
    system = {"address": "10.77.1.1", "user": "ops", "authorized_keys": "key.pub"}
    lab = maas(disks=[BOOT, {**DATA, "holds": "system"}], power="on", system=system)
    wait_for(lambda: site("adopt", "n1").status == 0)  # it may still be in POST
    assert_refused_in_service(site, lab, "maas.other-loader")


def test_the_old_root_is_wiped_when_the_root_moves(site, maas):
    lab = maas(disks=[BOOT, {"serial": "KEPT", "size": "1TB"}, DATA])
    site("up")
    choose(site, serial="DATA")
    host = site("reprovision", "n1", "--yes").hosts["n1"]
    assert (host["state"], host["root_disks"], wipes(lab)) == ("usable", ["DATA"], [2, 0, 1])


@pytest.mark.parametrize(
    ("root_disk", "code"),
    [
        ({"serial": "DATA"}, "install.other-disk"),
        ({"size": "4TB"}, "install.other-disk"),
        ({"serial": "MISTYPED"}, "install.no-disk"),
        ({"model": "QEMU*"}, "install.several-disks"),
    ],
)
def test_a_working_host_is_not_released_for_a_wrong_root_disk(site, maas, root_disk, code):
    lab = maas(disks=WITH_DATA)
    site("up")
    choose(site, **root_disk)
    assert_refused_in_service(site, lab, code)


def test_a_host_that_is_off_is_not_released_for_a_disk_that_nobody_has_seen_blank(site, maas):
    lab = maas(disks=WITH_DATA)
    site("up")
    site("power", "off", "n1", "--yes")
    before = everything(lab)
    for root_disk in ({"serial": "DATA"}, {"size": "4TB"}):
        choose(site, **root_disk)
        assert site("reprovision", "n1", "--yes").codes == {"n1": ["install.other-disk"]}
        assert everything(lab) == before
    assert site("reprovision", "n1", "--erase-disk", "DATA", "--yes").states == {"n1": "usable"}


def test_with_netboot_too_a_working_host_is_not_shut_down_for_a_wrong_root_disk(site, pool):
    lab = pool(1, disks=[BOOT, {**DATA, "holds": "partitions"}])
    choose(site, serial="DATA")
    assert site("reprovision", "n1", "--yes").codes == {"n1": ["install.other-disk"]}
    assert (lab.writes("n1"), site("status").states) == ([], {"n1": "usable"})


def test_erase_on_release_needs_erase_data(site, maas):
    lab = maas(disks=WITH_DATA)
    site("up")
    lab("fault", "maas", "erase-on-release")
    assert_refused_in_service(site, lab, "maas.erase-all")
    assert site("reprovision", "n1", "--erase-data", "--yes").states == {"n1": "usable"}
    assert wipes(lab)[0] == 1


def test_erase_on_release_that_is_turned_on_during_the_shutdown_is_seen(site, maas):
    lab = maas(disks=WITH_DATA)
    site("up")
    lab("fault", "n1", "stuck-power")
    site.edit(timeouts={"shutdown": "3s"})
    run = site.start("reprovision", "n1", "--yes")
    wait_for(lambda: "GracefulShutdown" in lab.writes("n1"))
    lab("fault", "maas", "erase-on-release")
    lab("repair", "n1", "stuck-power")
    assert site.finish(run).codes == {"n1": ["maas.erase-all"]}
    assert (lab.machines["n1"]["status"], wipes(lab), lab["n1"]["power"]) == ("Deployed", [0, 1], "on")


@pytest.mark.parametrize("command", [["up"], ["reprovision", "n1", "--yes"]], ids=["up", "reprovision"])
def test_erase_on_release_that_is_turned_on_during_a_deployment_stops_the_retry(site, maas, command):
    lab = maas(disks=WITH_DATA, timing={"deploy": "2s"}, faults=["fails-deployment once"])
    run = site.start(*command)
    wait_for(lambda: lab["n1"]["netboots"] == 2)
    lab("fault", "maas", "erase-on-release")
    assert (site.finish(run).codes, wipes(lab)[0]) == ({"n1": ["maas.deployment-failed"]}, 0)


@pytest.mark.slow
@pytest.mark.parametrize("later", ["ours", "by-hand"])
def test_first_boot_tells_its_install_from_another_of_the_same_machine(site, maas, later):
    lab = maas(mode="maas", disks=[DATA, BOOT], timing={"deploy": "2s"})
    run = site.start("up")
    wait_for(lambda: lab["n1"]["netboots"] == 2)
    site.copy_ledger("site.db", "stale.db")
    machine = f"machines/{site.finish(run).hosts['n1']['maas_id']}/"
    if later == "ours":
        assert site("reprovision", "n1", "--yes").status == 0
    else:
        user, user_data = MaasUser(site), lab.machines["n1"]["user_data"].split("# rackwake-install")[0]
        choose(site, serial="DATA")
        assert site("reprovision", "n1", "--yes").status == 0
        user("POST", machine + "?op=release")
        wait_for(lambda: lab.machines["n1"]["status"] == "Ready")
        user("POST", machine + "?op=deploy", user_data=user_data)
        wait_for(lambda: lab.machines["n1"]["status"] == "Deployed")
    site.copy_ledger("stale.db", "site.db")
    result = site("up")
    assert result.codes == {"n1": ["host.in-use"]}
    assert ("from another install" if later == "ours" else "on the disk DATA") in result.finding("n1")["message"]
