"""Reading BMCs that have the quirks of real ones, and the triage of what they say."""

import json

import pytest

from harness import PASSWORD, by_case, host_entry, with_faults

SERVER = {
    "cables": ["leaf1:Ethernet1/1", "leaf2:Ethernet1/1"],
    "disks": [{"size": "4TB"}, {"size": "4TB"}],
    "pcie": [{"id": "10de:2330", "count": 2}],
}
EXPECT = {
    "disks": [{"count": 2, "size": "4TB"}],
    "cpu": {"count": 2},
    "memory": {"size": "64GB", "dimms": 4},
    "gpus": {"count": 2},
    "nics": {"count": 2},
    "firmware": {"BIOS": ["0.9", "1.0.0"]},
}
VENDORS = ["idrac9", "idrac10", "ilo", "xcc", "supermicro", "ami", "openbmc"]


def outline(host):
    hardware = host.get("hardware", {})
    return {
        "ports": [nic["mac"][-2:] for nic in hardware.get("nics", []) if nic["kind"] == "ethernet"],
        **{key: len(hardware.get(key, [])) for key in ("drives", "cpus", "dimms", "gpus", "pcie", "power_supplies")},
        "fans": sum("percent" in fan for fan in hardware.get("fans", [])),
        "findings": [finding["code"] for finding in host["findings"]],
    }


WHOLE = {"ports": ["01", "02"], "drives": 2, "cpus": 2, "dimms": 4, "gpus": 2, "pcie": 2, "power_supplies": 2}
WHOLE |= {"fans": 4, "findings": []}


def test_no_quirk_changes_what_is_read(site, rack):
    cases = [
        *["", "expiring-tokens", "bare-login", "sessions-full", "resets-connections", "slash-links", "absolute-links"],
        *["gzip", "expand refused", "expand lossy", "expand twice", "pages", "odd-macs", "odd-drives", "long-log"],
        *["macs-in functions", "macs-in ports", "macs-in boot-options", "simple-storage", "text-numbers"],
    ]
    lab = rack(with_faults(cases, power="on"), **SERVER)
    site.edit(profiles={"p": {"expect": EXPECT}}, timeouts={"bmc": "20s"})
    hosts = by_case(cases, site("discover").hosts)
    assert {case: outline(host) for case, host in hosts.items()} == dict.fromkeys(cases, WHOLE)
    assert [nic["kind"] for nic in hosts["odd-macs"]["hardware"]["nics"]].count("bmc-link") == 1
    assert all(d["serial"] == d["serial"].strip() for d in hosts["odd-drives"]["hardware"]["drives"])
    assert {(host["sessions"], host["refused_logins"]) for host in lab.hosts.values()} == {(0, 0)}


def test_each_vendor_is_read_alike(site, rack):
    rack(
        [{"vendor": vendor} for vendor in VENDORS] + [{"vendor": "ami", "faults": ["expand lossy"]}],
        power="on",
        **SERVER,
    )
    site.edit(profiles={"p": {"expect": EXPECT}})
    hosts = by_case([*VENDORS, "lossy ami"], site("discover").hosts)
    assert {vendor: outline(host) for vendor, host in hosts.items()} == dict.fromkeys(hosts, WHOLE)
    assert (hosts["idrac9"]["hardware"]["service_tag"], hosts["openbmc"]["hardware"]["serial"]) == (
        "LAB0001",
        "LAB0007",
    )
    for vendor in ("idrac9", "idrac10", "ilo"):
        assert [seen["switch_port"] for seen in hosts[vendor]["hardware"]["neighbours"] if seen["id"] != "bmc"] == [
            "Ethernet1/1"
        ] * 2
    assert not any(image["id"].startswith("Previous") for image in hosts["idrac9"]["hardware"]["firmware"])


def test_a_part_that_cannot_be_read_is_marked_and_the_rest_is_kept(site, rack):
    cases = {
        "endless-pages": ("dimms", "limit of 64 pages"),
        "bad-members": ("dimms", ""),
        "huge-reply": ("dimms", "limit of 32 MiB"),
        "busy-part": ("dimms", "503"),
        "needs-licence": ("firmware", "needs a licence"),
    }
    rack(with_faults(cases), **SERVER)
    site.edit(profiles={"p": {"expect": {"memory": {"dimms": 5}}}}, timeouts={"bmc": "30s"})
    result = site("discover", "n[1-4]")
    site.edit(profiles={"p": {"expect": None}})
    hosts = by_case(cases, result.hosts | site("discover", "n5").hosts)
    for case, (part, words) in cases.items():
        assert words in hosts[case]["hardware"]["unknown"][part], case
        assert set(outline(hosts[case])["findings"]) == {"bmc.incomplete"}, case
        assert (outline(hosts[case])["ports"], hosts[case]["state"]) == (["01", "02"], "discovered")


def test_what_was_known_outlasts_a_bmc_that_forgets_it(site, rack):
    lab = rack(1, faults=["failed-dimm"], **SERVER)
    before = site("discover").hosts["n1"]["hardware"]
    lab("fault", "n1", "late-inventory")
    lab("fault", "n1", "huge-reply")
    result = site("discover")
    hardware = result.hosts["n1"]["hardware"]
    assert (hardware["nics"], hardware["unknown"]["nics"]) == (before["nics"], "the BMC lists none")
    assert result.codes == {"n1": ["bmc.dimm", "bmc.incomplete"]}


def test_of_two_bootable_systems_the_site_file_must_name_one(site, rack):
    rack(1, faults=["two-systems"])
    assert "set bmc.system to the host's System, one of: Other, 1" in site("discover").finding("n1")["message"]
    site.edit(profiles={"p": {"bmc": {"system": "1"}}})
    assert site("discover").hosts["n1"]["hardware"]["serial"] == "LAB0001"


TRIAGE = {
    "failed-psu": "bmc.psu",
    "unplugged-psu": "bmc.psu",
    "failed-fan": "bmc.fan",
    "overheating": "bmc.temperature",
    "failed-drive": "bmc.drive",
    "missing-drive": "bmc.drive",
    "failed-dimm": "bmc.dimm",
    "missing-dimm": "bmc.dimm",
    "failed-gpu": "bmc.gpu",
    "missing-gpu": "bmc.gpu",
    "failed-nic": "bmc.nic",
    "bios-version 1.0.01": "bmc.firmware",
    "log-entry critical": "bmc.log",
    "log-entry critical + long-log": "bmc.log",
}
HARMLESS = [
    "log-entry old",
    "log-entry cleared",
    "log-entry routine",
    "bmc-clock 200",
    "unplugged NIC.2",
    "bios-version v0.9",
]


@pytest.mark.parametrize(
    "vendor", ["generic", "idrac9", *[pytest.param(v, marks=pytest.mark.slow) for v in VENDORS[1:]]]
)
def test_a_failing_host_stops_before_anything_is_written(site, rack, vendor):
    faults = {
        case: code for case, code in TRIAGE.items() if (vendor, case) != ("openbmc", "failed-nic")
    }  # it shows none
    cases = [*faults, *HARMLESS]
    lab = rack(with_faults(cases, vendor=vendor, power="on"), **SERVER)
    hosts = [host_entry(i, boot={"port": f"52:54:00:00:{i:02x}:01"}) for i in range(1, len(cases) + 1)]
    site.edit(profiles={"p": {"expect": EXPECT}}, hosts=hosts)
    result = site("up")
    found = {case: set(codes) - {"bmc.pcie", "peers.odd"} for case, codes in by_case(cases, result.codes).items()}
    assert found == {**{case: {code} for case, code in faults.items()}, **dict.fromkeys(HARMLESS, {"host.running"})}
    assert by_case(cases, {n: h["checks"]["bmc"] for n, h in result.hosts.items()}) == {
        case: "fail" if case in faults else "pass" for case in cases
    }
    assert not any(host["writes"] for host in lab.hosts.values())
    lab("repair", f"n[1-{len(cases)}]", "all")
    assert by_case(cases, site("validate", "--only", "bmc").codes) == dict.fromkeys(HARMLESS, ["host.running"])


def test_fans_and_links_count_only_once_the_host_has_settled(site, rack):
    lab = rack(with_faults(["full-speed-fans", "unplugged NIC.1"]), **SERVER)
    site.edit(profiles={"p": {"boot": {"port": "NIC.1"}}})

    def results():
        return {
            name: [(f["code"], f["result"]) for f in host["findings"]] for name, host in site("discover").hosts.items()
        }

    unsettled = {"n1": [], "n2": [("bmc.no-link", "warn")]}
    assert results() == unsettled
    site("power", "on")
    assert results() == unsettled
    lab("fault", "n[1-2]", "long-running")
    assert results() == {"n1": [("bmc.fans-full-speed", "fail")], "n2": [("bmc.no-link", "fail")]}
    assert site("power", "cycle", "--all", "--yes").codes == {"n1": ["bmc.fans-full-speed"], "n2": ["bmc.no-link"]}


def test_a_skewed_bmc_clock_warns_and_ages_the_log_by_that_clock(site, rack):
    rack(1, faults=["bmc-clock -2592000", "log-entry critical"])
    assert site("discover").codes == {"n1": ["bmc.log", "bmc.clock"]}


def test_a_recording_has_no_secrets_and_is_made_of_a_failing_bmc_too(site, rack):
    system = {
        "Id": "1",
        "SerialNumber": "S1",
        "Oem": {"SnmpCommunity": "hush", "Note": f"pw {PASSWORD}", "Keys": ["hush"]},
    }
    root = {"Systems": {"@odata.id": "/redfish/v1/Systems"}}
    tree = {"/redfish/v1": root, "/redfish/v1/Systems": {"Members": [{"@odata.id": "/redfish/v1/Systems/1"}]}}
    site.write("tree.json", {**tree, "/redfish/v1/Systems/1": system})
    rack([{"recording": "tree.json"}, {"faults": ["two-systems"]}])
    assert site("discover", "--record", "out").codes == {"n2": ["bmc.error"]}
    saved = json.loads((site.directory / "out/n1.json").read_text())["/redfish/v1/Systems/1"]
    assert (saved["SerialNumber"], saved["Oem"]) == ("S1", {"SnmpCommunity": "", "Note": "", "Keys": [""]})
    assert "/redfish/v1/Systems/Other" in json.loads((site.directory / "out/n2.json").read_text())
