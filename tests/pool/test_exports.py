"""`pool pick`, and `pool export` as the programs that read it take it."""

import json
import re
import subprocess

import pytest

from fabrics import Fabric, fat_tree, plan
from harness import UNPACKED, host_entry, plan_cables
from slurm import Controller

ODD_RACK = 'r{{ 6*7 }} "\\é'
LEAVES = ["a:Eth1", "a:Eth2", "b:Eth1", "b:Eth2", "b:Eth3", "b:Eth4", "c:Eth1", "c:Eth2"]


@pytest.fixture
def lab(site, pool):
    """Eight hosts on three leaves. n6 is drained."""
    made = pool([{"cables": [leaf]} for leaf in LEAVES], pcie=[{"id": "10de:2330", "count": 2}])
    plan_cables(site, *[(f"n{i}:NIC.1", leaf) for i, leaf in enumerate(LEAVES, 1)])
    site.edit(hosts=[host_entry(i, rack=ODD_RACK if i == 1 else "r-2", unit=i) for i in range(1, 9)])
    site("pool", "drain", "n6")
    return made


def export(site, name, *arguments):
    result = site.text("pool", "export", "--format", name, *arguments)
    assert result.status == 0
    return result.out


def fail_and_return(site, lab, hosts):
    lab("fault", hosts, "clock", "600")
    site("validate", hosts, "--remove-failed")
    lab("repair", hosts, "all")
    site("validate", hosts)


def test_pick_spans_few_leaves_and_among_those_takes_the_most_reliable(site, lab):
    def pick(*arguments):
        result = site("pool", "pick", *arguments).json
        return [sorted(host["name"] for host in result[key]) for key in ("hosts", "spares")] + [result["leaves"]]

    for number in range(1, 6):
        fail_and_return(site, lab, f"n{number}")
    assert pick("2") == [["n7", "n8"], [], ["c"]]
    assert pick("3") == [["n3", "n4", "n5"], [], ["b"]]
    hosts, spares, leaves = pick("4", "--spares", "1")
    assert (len(hosts), len(spares), len(leaves)) == (4, 1, 2) and {"n7", "n8"} < set(hosts)
    assert site.text("pool", "pick", "1", "n[1-2]", "--spares", "1").out.count(" spare\n") == 1
    short = site("pool", "pick", "7", "--spares", "1")
    assert (short.status, short.out) == (1, "") and "only 7 are usable" in short.err

    for _ in range(2):
        fail_and_return(site, lab, "n3")
    fail_and_return(site, lab, "n4")
    ranked = site("pool", "rank", "--in", "usable").json["hosts"]
    assert [(host["name"], host["repeat_offender"]) for host in ranked[-2:]] == [("n4", False), ("n3", True)]
    assert "n3" not in pick("6")[0] and "n3" in pick("7")[0]


def test_the_plain_formats(site, lab):
    assert export(site, "hosts").split() == ["n1", "n2", "n3", "n4", "n5", "n7", "n8"]
    assert export(site, "mpi", "n[5-7]") == "10.77.1.5 slots=2\n10.77.1.7 slots=2\n"
    site.write("known_hosts", export(site, "known_hosts"))
    options = ["-F", "none", "-i", "key", "-o", "StrictHostKeyChecking=yes", "-o", "UserKnownHostsFile=known_hosts"]
    assert site.spawn("ssh", *options, "ops@10.77.1.7", "date +%s.%N").wait() == 0
    assert (
        "Host key verification failed" in site.spawn("ssh", *options, "ops@10.77.1.6", "date +%s.%N").communicate()[1]
    )


def test_ansible_reads_the_inventory_and_runs_nothing_in_it(site, lab):
    site.write("pool.yaml", export(site, "ansible"))

    def ansible(*command):
        settings = ["LC_ALL=C.UTF-8", f"ANSIBLE_HOME={site.directory}/ansible", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1"]
        result = site.finish(site.spawn("env", *settings, *command, "-i", "pool.yaml"))
        assert (result.status, result.err) == (0, "")
        return result.out

    inventory = json.loads(ansible("ansible-inventory", "--list"))
    assert inventory["usable"]["hosts"] == export(site, "hosts").split()
    assert len(inventory["rack_r_2"]["hosts"]) == 6
    second = inventory["_meta"]["hostvars"]["n2"]
    assert (second["ansible_host"], second["ansible_user"], second["unit"]) == ("10.77.1.2", "ops", 2)
    assert json.dumps(ODD_RACK, ensure_ascii=False) in ansible("ansible", "n1", "-m", "debug", "-a", "var=rack")


def test_promtool_accepts_the_metrics_and_the_targets(site, lab):
    lab("fault", "n2", "clock", "600")
    site("validate")
    promtool = UNPACKED / "usr/bin/promtool"
    metrics = export(site, "prometheus-metrics")
    subprocess.run([promtool, "check", "metrics"], input=metrics, text=True, check=True)
    assert 'rackwake_hosts{state="usable"} 6\n' in metrics and 'code="clock.skew"} 1\n' in metrics
    targets = site.write("targets.json", export(site, "prometheus-targets", "--port", "9400"))
    assert json.loads(targets.read_text())[0] == {
        "targets": ["10.77.1.1:9400"],
        "labels": {"host": "n1", "rack": ODD_RACK, "profile": "p"},
    }
    config = site.write(
        "prometheus.yml", {"scrape_configs": [{"job_name": "gpu", "file_sd_configs": [{"files": [str(targets)]}]}]}
    )
    subprocess.run([promtool, "check", "config", config], check=True)


def start_slurm(site):
    """Debian's slurmctld on the exported nodes and topology."""
    site.write("topology.conf", export(site, "slurm-topology"))
    settings = "SlurmctldHost=localhost TopologyPlugin=topology/tree GresTypes=gpu SlurmdTimeout=0"
    return Controller(site, export(site, "slurm-nodes"), settings)


def test_slurm_takes_the_nodes_and_the_topology(site, lab):
    scontrol = start_slurm(site)
    shown = re.findall(r"SwitchName=(\S+) Level=(\d) .*?Nodes=(\S+)", scontrol("show", "topology"))
    assert shown == [
        ("leaf1", "0", "n[1-2]"),
        ("leaf2", "0", "n[3-5]"),
        ("leaf3", "0", "n[7-8]"),
        ("tier2-1", "1", "n[1-5,7-8]"),
    ]
    shown = re.findall(r"(?:CPUTot|Sockets|NodeAddr)=(\S+)", scontrol("show", "node", "n1"))
    assert shown == ["64", "10.77.1.1", "2"]
    assert export(site, "slurm-nodes", "n1").endswith(" Gres=gpu:2\n")  # shown only once a slurmd has registered


def test_a_rail_optimised_fat_tree_becomes_slurms_three_tiers(site, pool):
    pool(16)
    cables = fat_tree(8, 16)
    site.write("cabling.yaml", plan(cables))
    site.write("saved/ibnetdiscover.txt", Fabric(cables, described=True).text())
    site.edit(cabling="cabling.yaml")
    assert site("fabric", "--from", "saved").status == 0
    shown = re.findall(r"Level=(\d) .*?Nodes=(\S+)", start_slurm(site)("show", "topology"))
    assert shown == [("0", "n[1-8]"), ("0", "n[9-16]"), ("1", "n[1-8]"), ("1", "n[9-16]"), ("2", "n[1-16]")]
    assert len(site("pool", "pick", "8").json["leaves"]) == 8
