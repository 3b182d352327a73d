"""`status` reads columns and shared facts, and writes its JSON host by host."""

import contextlib
import json
import sqlite3

from harness import host_entry


def change_ledger(site, statement):
    with contextlib.closing(sqlite3.connect(site.directory / "site.db")) as ledger, ledger:
        ledger.execute(statement)


def odd_ones(site, host):
    findings = site("status", host).hosts[host]["findings"]
    assert findings == site("status").hosts[host]["findings"]
    assert all(finding["message"] in site.text("status").out for finding in findings)
    return [finding["message"] for finding in findings if finding["subject"] == "bios"]


def test_one_hosts_status_follows_each_change_of_its_peers_at_once(site, rack):
    lab = rack([{"faults": ["bios-version 0.9"]}] + [{}] * 4, installed=True)
    site("adopt", "--all")
    assert odd_ones(site, "n1") == ["is 0.9, but 1.0.0 on 4 of the 5 hosts of its profile"]
    hosts = site.content["hosts"]
    site.edit(hosts=[*hosts[:4], {**hosts[4], "name": "renamed"}])
    assert odd_ones(site, "n1") == ["is 0.9, but 1.0.0 on 4 of the 5 hosts of its profile"]
    site.edit(hosts=hosts[:4])
    assert odd_ones(site, "n1") == ["is 0.9, but 1.0.0 on 3 of the 4 hosts of its profile"]
    site.edit(profiles={"q": site.content["profiles"]["p"]}, hosts=[*hosts[:3], host_entry(4, profile="q")])
    assert odd_ones(site, "n1") == []
    site.edit(hosts=hosts)
    lab("fault", "n[2-4]", "bios-version", "0.9")
    site("validate", "n[2-4]")
    assert odd_ones(site, "n1") == []
    assert odd_ones(site, "n5") == ["is 1.0.0, but 0.9 on 4 of the 5 hosts of its profile"]


def test_the_json_is_one_evenly_indented_document_with_all_the_hardware(site, pool):
    pool(3)
    discovered = site("discover").hosts
    site.edit(hosts=[host_entry(1), host_entry(2), host_entry(9)])
    result = site("status")
    assert result.out == json.dumps(result.json, indent=2) + "\n"
    assert [host["name"] for host in result.json["dropped"]] == ["n3"]
    assert "hardware" not in result.hosts["n9"]
    for hosts in (result.hosts, site("pool", "drain", "n[1-2]").hosts):
        assert hosts["n2"]["hardware"] == discovered["n2"]["hardware"] and hosts["n2"]["hardware"]["nics"]


def test_hardware_that_cannot_be_read_is_an_error_and_no_whole_result(site, pool):
    pool(2)
    change_ledger(site, "UPDATE facts SET value = '{x' WHERE host = 2 AND kind = 'hardware'")
    result = site("status")
    assert result.status == 1 and "Restore a backup" in result.err
    assert not result.out.endswith("\n}\n")
    assert site.text("status").status == 0
