"""No write reaches a machine unless the BMC, the system, MAAS and the ledger all mean that one."""

import pytest

from harness import host_entry, swap_bmcs, technician, wait_for

WRITES = [
    ["reprovision", "n1", "--yes"],
    ["reprovision", "n1", "--replaced", "--yes"],
    ["up", "n1", "--replaced", "--reboot", "--yes"],
    ["trust", "n1"],
    ["power", "off", "n1", "--hard", "--yes"],
    ["power", "cycle", "n1", "--yes"],
    ["locate", "n1"],
]


def truth(lab):
    machines = {name: (machine["status"], machine["hostname"]) for name, machine in lab.machines.items()}
    return machines, [(host["writes"], host["installs"]) for host in lab.hosts.values()]


def refuses_every_write(site, lab):
    before = truth(lab)
    for command in WRITES:
        result = site(*command)
        assert result.status == 1, command
        assert any(code.startswith(("identity.", "ssh.wrong", "host.in-use")) for code in result.codes["n1"]), command
        assert truth(lab) == before, command


def without_bmcs(count):
    return [{key: value for key, value in host_entry(i).items() if key != "bmc"} for i in range(1, count + 1)]


@pytest.mark.parametrize("is_off", [False, True])
def test_swapped_bmcs_stop_every_write_until_they_are_put_right(site, maas, is_off):
    lab = maas(2)
    site("up")
    if is_off:
        site("power", "off", "n1", "--yes")
    swap_bmcs(site)
    refuses_every_write(site, lab)
    swap_bmcs(site)
    assert site("up", "n[1-2]").states == {"n1": "usable", "n2": "usable"}


@pytest.mark.parametrize("is_off", [False, True])
def test_bmcs_that_are_swapped_when_they_are_first_added(site, maas, is_off):
    lab = maas(2)
    site("up")
    site.delete_ledger()
    site.edit(hosts=without_bmcs(2))
    site("adopt", "--all")
    if is_off:
        technician(site, 1, "ForceOff")
    site.edit(hosts=[host_entry(1), host_entry(2)])
    swap_bmcs(site)
    refuses_every_write(site, lab)
    swap_bmcs(site)
    assert site("reprovision", "n1", "--yes").states == {"n1": "usable"}
    assert (lab["n1"]["installs"], lab["n2"]["installs"]) == (2, 1)


def test_with_no_ledger_the_system_or_else_maas_shows_the_mistake(site, maas):
    lab = maas(2)
    site("up")
    swap_bmcs(site)
    site.delete_ledger()
    assert site("power", "off", "n1", "--yes").codes == {"n1": ["ssh.wrong-machine"]}
    technician(site, 1, "ForceOff")
    site.delete_ledger()
    assert "MAAS knows the BMC's machine as n2" in site("power", "off", "n1", "--yes").finding("n1")["message"]
    assert lab["n2"]["power"] == "on"


def test_a_finding_about_identity_outlasts_silence_and_a_dropped_bmc(site, pool):
    lab = pool(2)
    swap_bmcs(site)
    assert site("discover", "n1").codes == {"n1": ["identity.machine-changed"]}
    site.edit(hosts=without_bmcs(2))
    assert site("up", "n1").states == {"n1": "faulted"}
    site.edit(hosts=[host_entry(1), host_entry(2)])
    lab("fault", "n1", "restarting-bmc")
    assert "identity.machine-changed" in site("up", "n1").codes["n1"]
    lab("repair", "n1", "all")
    assert site("up", "n1").states == {"n1": "usable"}


def test_trust_takes_no_other_hosts_system(site, pool):
    pool(2)
    first, second = without_bmcs(2)
    site.edit(hosts=[{**first, "address": second["address"]}, {**second, "address": first["address"]}])
    result = site("trust", "n1")
    assert (result.status, result.codes, result.hosts["n1"]["changes"]) == (1, {"n1": ["identity.duplicate"]}, [])


def test_the_question_shows_the_machine_that_is_there_now_and_its_drain(site, pool):
    pool(2)
    site("pool", "drain", "n1", "--reason", "open on the bench")
    swap_bmcs(site)
    asked = site.text("power", "off", "n1")
    assert asked.status == 2 and "LAB0002 (NOT THE ONE ON RECORD)" in asked.err and "LAB0001" not in asked.err
    assert "open on the bench" in asked.err


def test_a_login_that_the_question_saw_refused_is_not_repeated(site, pool):
    lab = pool(1)
    lab("fault", "n1", "wrong-password")
    assert site("power", "off", "n1", "--yes").codes == {"n1": ["bmc.login"]}
    assert lab["n1"]["refused_logins"] == 1


def test_a_host_that_changed_state_while_it_was_waited_for_is_left_out(site, pool):
    lab = pool(1, bmc={"latency": "200ms"})
    lab("fault", "n1", "clock", "600")
    assert site("validate").states == {"n1": "faulted"}
    lab("repair", "n1", "all")
    requests = lab["n1"]["requests"]
    watch = site.start("watch", "--once", "--clean-rounds", "1")
    wait_for(lambda: lab["n1"]["requests"] > requests)
    result = site("power", "off", "--all", "--in", "faulted", "--yes")
    assert site.finish(watch).states == {"n1": "usable"}
    assert (result.hosts, lab.writes("n1")) == ({}, [])
    assert "n1 is left out, since it has become usable" in result.err
