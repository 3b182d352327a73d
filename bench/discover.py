"""Identity, MACs and drives from 511 Dell BMCs."""

from __future__ import annotations

import json
from pathlib import Path

from fleet import COSTS, PROFILE, RACKWAKE, SERVER, Cost, Fleet, fleet, show

HOSTS, DRIVES = 511, 9
DELL = {**SERVER, "vendor": "idrac9", "disks": [{"size": "3.84TB"}] * (DRIVES - 1) + [{"size": "480GB"}]}
# Python would load the system's CA bundle for each connection, even with verification off.
NO_BUNDLE = ["env", "-u", "REQUESTS_CA_BUNDLE", "-u", "CURL_CA_BUNDLE", "SSL_CERT_FILE=/dev/null"]
ANSIBLE_HOSTS = 64  # it takes too long for them all


def ours(site: Fleet) -> Cost:
    site.delete_ledger()
    cost = site.measure(RACKWAKE, "discover", "--only", "identity,nics,drives", "--json")
    assert [len(host["hardware"]["drives"]) for host in json.loads(cost.out)["hosts"]] == [DRIVES] * HOSTS
    return cost


def sushy(site: Fleet, threads: int) -> Cost:
    addresses = [place.address("127") for place in site.places]
    cost = site.measure(
        *NO_BUNDLE, "/usr/bin/python3", Path(__file__).with_name("with_sushy.py"), str(threads), *addresses
    )
    assert [len(host["drives"]) for host in json.loads(cost.out)] == [DRIVES] * HOSTS
    return cost


def ansible(site: Fleet) -> Cost:
    hosts = {place.name: {"bmc": place.address("127")} for place in site.places[:ANSIBLE_HOSTS]}
    variables = {"ansible_connection": "local", "ansible_python_interpreter": "/usr/bin/python3"}
    site.write("inventory.json", {"all": {"hosts": hosts, "vars": variables}})
    settings = ["LC_ALL=C.UTF-8", f"ANSIBLE_HOME={site.directory}/ansible", "ANSIBLE_PIPELINING=1"]
    task = "category=Systems command=GetSystemInventory,GetNicInventory,GetDiskInventory"
    task += " baseuri={{bmc}} username=root password=lab timeout=90"
    module = ["-m", "community.general.redfish_info", "-a", task]
    cost = site.measure(
        *NO_BUNDLE, *settings, "ansible", "all", "-i", "inventory.json", "-f", str(ANSIBLE_HOSTS), *module
    )
    assert cost.out.count('"CapacityBytes"') == DRIVES * ANSIBLE_HOSTS
    return cost


def run() -> None:
    with fleet(HOSTS) as site:
        site.write_site({"bmc": PROFILE["bmc"]})
        site.start(DELL, bmc={"latency": "250ms"})
        runs = {"rackwake": sorted((ours(site) for _ in range(3)), key=lambda cost: cost.seconds)[1]}
        runs |= {f"sushy, {threads} threads": sushy(site, threads) for threads in (128, 256, 511)}
        runs[f"Ansible's `redfish_info`, only {ANSIBLE_HOSTS} BMCs, as many forks"] = ansible(site)
    show("discover", ["Client", *COSTS], [[name, *cost.cells()] for name, cost in runs.items()])
