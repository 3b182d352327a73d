"""Hosts whose systems are no longer what the site file says, and `reprovision --outdated`."""

import json
import os
import signal
import sqlite3
import subprocess

import pytest

from harness import DISKS, host_entry, interrupt, wait_for
from images import compressed, small_image

OUTDATED = ["install.outdated"]
IMAGE = "images/debian-12.raw"


def use_series(site, name):
    site.edit(install={"maas": {"series": name}})


def series(lab):
    return [machine["series"] for _, machine in sorted(lab.machines.items())]


def installs(lab):
    return [host["installs"] for host in lab.hosts.values()]


def images_written(lab):
    return [[write["what"] for write in host["disk_writes"]].count("image") for host in lab.hosts.values()]


def message(site, *command):
    return site(*command, "n1").finding("n1")["message"]


def configure(site, **keys):
    site.edit(profiles={"p": {"setup": {"cloud_config": keys}}})


@pytest.fixture
def netbooted(site, rack):
    def make(count):
        lab = rack(count, netboot="on", disks=DISKS)
        site.write(IMAGE, small_image(site.directory))
        site.edit(
            profiles={"p": {"root_disk": {"serial": "BOOT"}}},
            timeouts={"boot": "60s", "power": "20s", "bmc": "20s", "write": "60s", "first_boot": "60s"},
        )
        assert site("up").codes == {}
        return lab

    return make


def test_a_new_series_is_shown_everywhere_and_only_the_outdated_hosts_are_erased(site, maas):
    lab = maas(3)
    use_series(site, "focal")
    assert site("up").hosts["n1"]["installed"] == {"series": "focal"}
    none = site.text("reprovision", "--outdated")
    assert (none.status, none.out) == (0, "No chosen host is outdated, so nothing was done.\n")

    use_series(site, "jammy")
    for command in ("plan", "up", "status", "why"):
        result = site(command, "n1")
        assert (result.status, result.states, result.codes) == (0, {"n1": "usable"}, {"n1": OUTDATED})
        assert result.finding("n1")["message"] == "it was installed with focal, and its profile has jammy"
        assert "install.outdated" in site.text(command, "n1").out
    assert "no change" not in site.text("plan").out
    assert "reprovision n1 --outdated" in site("why", "n1").hosts["n1"]["next"]

    unasked = site.text("reprovision", "--outdated")
    assert unasked.status == 2 and "give --yes" in unasked.err
    assert site("reprovision", "n2", "--outdated", "--yes").states == {"n2": "usable"}
    assert (series(lab), site("status").codes) == (["focal", "jammy", "focal"], {"n1": OUTDATED, "n3": OUTDATED})

    use_series(site, "focal")  # The present site file decides, whatever was shown before.
    assert site("reprovision", "--outdated", "--yes").states == {"n2": "usable"}
    assert (series(lab), installs(lab), site("status").codes) == (["focal"] * 3, [1, 3, 1], {})


def test_up_after_a_halted_reinstall_names_the_hosts_that_are_on_the_old_system(site, maas):
    lab = maas(6)
    use_series(site, "focal")
    site("up")
    use_series(site, "jammy")
    site.edit(limits={"installs": 1, "first_failures": 1})
    lab("fault", "n[1-6]", "fails-deployment")
    assert site("reprovision", "--all", "--yes").status == 1
    lab("repair", "n[1-6]", "all")
    result = site("up")
    old = [name for name, machine in lab.machines.items() if machine["series"] == "focal"]
    assert (len(old), set(result.states.values())) == (5, {"usable"})
    assert result.codes == dict.fromkeys(old, OUTDATED)


def test_user_data_is_compared_without_what_is_each_installs_own_and_without_the_keys(site, maas):
    lab = maas()
    configure(site, timezone="UTC", password="hunter2")
    site("up")
    for name in ("team", "new-key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site.directory / name], check=True)
    site.edit(profiles={"p": {"setup": None}})
    configure(site, password="hunter2", timezone="UTC")
    site.edit(ssh={"authorized_keys": "team.pub", "key": "new-key"})
    assert site("status").codes == {}
    site.edit(ssh={"key": "key"}, hosts=[host_entry(1, name="renamed", rack="r2")])
    assert (site("up").codes, site("reprovision", "--outdated", "--yes").hosts) == ({}, {})
    site.edit(hosts=[host_entry(1)])

    configure(site, password="hunter3", timezone=None, bootcmd=["true"])
    assert message(site, "status") == "its user-data now differs in bootcmd, password, timezone"
    assert site("reprovision", "--outdated", "--yes").codes == {}
    assert installs(lab) == [2]


def stored_digest(site):
    with sqlite3.connect(site.directory / "site.db") as ledger:
        ((installed,),) = ledger.execute("SELECT installed FROM hosts")
    return json.loads(installed)["user_data"]["parts"]["password"]


def test_the_digest_depends_on_a_key_that_the_ledger_lacks_and_a_lost_key_erases_nothing(site, maas):
    lab = maas()
    configure(site, password="hunter2")
    site("up")
    key, first = site.directory / "site.db-key", stored_digest(site)
    assert key.stat().st_mode & 0o007 == 0
    assert key.read_bytes() not in (site.directory / "site.db").read_bytes()
    key.unlink()
    result = site("reprovision", "--outdated", "--yes")
    assert (result.hosts, result.json["not_compared"], installs(lab)) == ({}, ["n1"], [1])
    site("reprovision", "n1", "--yes")
    assert stored_digest(site) != first


def test_a_host_of_which_nothing_is_known_is_named_and_never_erased(site, maas):
    lab = maas(2)
    site("up")
    site("adopt", "n1")
    use_series(site, "focal")
    assert site("status").codes == {"n2": OUTDATED}
    note = "Not compared with the site file, since what they were installed with is not known: n1."
    assert note in site.text("plan").out
    assert note in site.text("reprovision", "n1", "--outdated", "--yes").out
    assert note in site.text("reprovision", "--outdated", "--yes").out
    assert installs(lab) == [1, 2]


def test_what_cannot_be_compared_is_an_error_and_no_empty_choice(site, netbooted):
    netbooted(1)
    site.write("own/user-data.yaml", "{{nonsense}}")
    site.edit(templates="own")
    result = site("reprovision", "--outdated", "--yes")
    assert result.status == 2 and "there is no value 'nonsense'" in result.err
    site.edit(templates=None)
    (site.directory / IMAGE).unlink()
    result = site("reprovision", "--outdated", "--yes")
    assert result.status == 2 and "there is no image at" in result.err
    assert (site("up").status, site("status").codes) == (0, {})
    site.delete_ledger()
    result = site("reprovision", "--outdated", "--yes")
    assert result.status == 2 and "there is no ledger" in result.err


def test_an_image_is_known_by_what_it_holds(site, netbooted):
    lab = netbooted(2)
    file = site.directory / IMAGE
    old, times = file.read_bytes(), file.stat()
    site.write(IMAGE, old)
    assert "has been written since it was installed" in message(site, "status")
    assert site("plan").codes == {}
    assert site("reprovision", "--finding", "install.outdated", "--all", "--yes").hosts == {}
    assert site("status").codes == {}

    site.write("packed", compressed(old, "gzip"))
    site.edit(profiles={"p": {"image": "packed"}})
    assert site("reprovision", "--outdated", "--yes").hosts == {}
    site.write("packed", small_image(site.directory))
    assert message(site, "up") == f"it was installed from {file}, and its profile has {site.directory}/packed"

    site.edit(profiles={"p": {"image": None}})
    site.write(IMAGE, small_image(site.directory))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert message(site, "plan") == f"the image {file} has changed since it was installed"
    assert images_written(lab) == [1, 1]
    assert site("reprovision", "--outdated", "--yes").codes == {}
    assert (images_written(lab), site("status").codes) == ([2, 2], {})


def test_the_same_command_after_a_crash_ends_with_every_host_current(site, netbooted):
    points = {"n1": "kernel", "n2": "image", "n3": "restart"}
    lab = netbooted(3)
    site.write(IMAGE, small_image(site.directory))
    for name, point in points.items():
        lab("fault", name, "stalls", point)
    site.edit(rollout={"max_unavailable": 3, "canary": 0})
    run = site.start("reprovision", "--outdated", "--yes")
    wait_for(lambda: {name: host.get("stalled_at") for name, host in lab.hosts.items()} == points, 120)
    interrupt(site, run, signal.SIGKILL)
    lab("repair", "n[1-3]", "all")
    result = site("reprovision", "--outdated", "--yes")
    assert (result.states, result.codes) == (dict.fromkeys(points, "usable"), {})
    assert site("reprovision", "--outdated").hosts == {}


def test_a_drained_host_stays_drained_and_a_retired_one_is_not_outdated(site, netbooted):
    lab = netbooted(2)
    site("pool", "drain", "n1", "--reason", "kept for a test")
    assert site("retire", "n2", "--yes").status == 0
    site.write(IMAGE, small_image(site.directory))
    assert site("status").codes == {"n1": OUTDATED}
    assert site("reprovision", "n[1-2]", "--outdated", "--yes").states == {"n1": "drained"}
    assert (images_written(lab), lab["n2"]["power"]) == ([2, 1], "off")


def test_a_host_that_a_bad_image_broke_is_taken_up_once_the_old_one_is_back(site, maas):
    lab = maas(2)
    site("up")
    use_series(site, "focal")
    lab("fault", "n1", "fails-deployment")
    assert site("reprovision", "n1", "--outdated", "--yes").states == {"n1": "faulted"}
    lab("repair", "n1", "all")
    use_series(site, "jammy")
    assert site("reprovision", "--outdated", "--yes").states == {"n1": "usable"}
    assert series(lab) == ["jammy"] * 2
