"""The rules of the four checks, on snapshots written for the purpose."""

import json

import pytest

from snapshots import bond, codes, disk, judge, lldp, lsblk, mounted_through, pci

GPU, BRIDGE = "10de:2330", "1000:c030"
TB = 10**12


def clock(ahead, round_trip=0.1):
    return {"clock.txt": f"sent=1000\nhost={1000 + round_trip / 2 + ahead}\nreceived={1000 + round_trip}\n"}


def chrony(error, leap="Normal", reference="0A4D0001"):
    return {
        "chrony.txt": f"Reference ID : {reference} (x)\nSystem time  : {error} of NTP time\nLeap status  : {leap}\n"
    }


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (clock(0.9), ["pass"]),
        (clock(-1.2), ["warn", "clock.drift"]),
        (clock(29), ["warn", "clock.drift"]),
        (clock(-31), ["fail", "clock.skew"]),
        (clock(2.5, round_trip=4), ["pass"]),
        (clock(35, round_trip=80), ["unknown", "clock.unknown"]),
        (clock(0) | chrony("0.01 seconds fast"), ["pass"]),
        (clock(0) | chrony("42.5 seconds slow"), ["fail", "clock.skew"]),
        (clock(0) | chrony("0.0 seconds fast", leap="Not synchronised"), ["warn", "clock.unsynced"]),
        (clock(0) | chrony("0.0 seconds fast", reference="7F7F0101"), ["warn", "clock.unsynced"]),
        (clock(0) | {"timedatectl.txt": "System clock synchronized: no\n"}, ["warn", "clock.unsynced"]),
        ({"clock.txt": "sent=1000\n"} | chrony("0.0 seconds fast"), ["unknown", "clock.unknown"]),
        ({}, ["unknown", "clock.unknown"]),
    ],
)
def test_clock(site, files, expected):
    assert codes(judge(site, "clock", files)) == expected


ROOT_ON_LVM = disk("BOOT  ", TB, mounted_through("part", "lvm"))
MIRROR = [disk(serial, TB, mounted_through("part", "raid1", "crypt"), model=serial) for serial in ("BOOT", "TWIN")]
DATA = [disk(f"D{i}", 3840755982336) for i in range(2)]
NOT_DISKS = [disk("USB", TB, tran="usb"), disk("VIRTUAL", 0), disk("ZD0", TB), disk("LOOP", TB, type="loop")]
TWO_DATA = {"expect": {"disks": [{"count": 2, "size": "3.84TB"}]}}


@pytest.mark.parametrize(
    ("host", "disks", "expected"),
    [
        ({}, [ROOT_ON_LVM], ["unknown", "disks.unknown"]),
        ({"root_disk": {"serial": "boot"}}, [*DATA, ROOT_ON_LVM], ["pass"]),
        ({"root_disk": {"serial": "D0"}}, [*DATA, ROOT_ON_LVM], ["fail", "disks.wrong-root"]),
        ({"root_disk": {"serial": "TWIN"}}, MIRROR, ["pass"]),
        ({"root_disk": {"model": "BOOT"}}, MIRROR, ["fail", "disks.wrong-root"]),
        ({"root_disk": {"serial": "D0"}}, DATA, ["unknown", "disks.unknown"]),
        (TWO_DATA, [ROOT_ON_LVM, *DATA, *NOT_DISKS], ["pass"]),
        (TWO_DATA, [ROOT_ON_LVM, DATA[0]], ["fail", "disks.missing"]),
        (TWO_DATA, [ROOT_ON_LVM, DATA[0], disk("SMALL", 2 * TB)], ["fail", "disks.missing", "disks.extra"]),
        ({"expect": {"disks": [{"count": 1}, {"serial": "D0"}]}}, DATA, ["pass"]),
    ],
)
def test_disks(site, host, disks, expected):
    assert codes(judge(site, "disks", lsblk(*disks), host)) == expected


def behind_switch(gpu=16, uplink=16, port_most=16, slot="03"):
    above = [("00:01.0", BRIDGE, uplink, 16), ("01:00.0", BRIDGE, uplink, 16), (f"02:{slot}.0", BRIDGE, gpu, port_most)]
    return [*above, (f"{slot}:00.0", GPU, gpu, 16)]


def expect_gpus(count=1, **width):
    return {"expect": {"pcie": [{"id": GPU.upper(), "count": count, **width}]}}


NARROW_BY_DESIGN = [("00:02.0", BRIDGE, 1, 16), ("09:00.0", "14e4:165f", 1, 2)]
TWO_FUNCTIONS = [[("00:01.0", BRIDGE, 8, 16), (f"01:00.{function}", GPU, 8, 16)] for function in (0, 1)]


@pytest.mark.parametrize(
    ("host", "chains", "expected"),
    [
        (expect_gpus(width=16), [behind_switch(), NARROW_BY_DESIGN], ["pass"]),
        (expect_gpus(width="x16"), [behind_switch(gpu=4)], ["fail", "pcie.narrow"]),
        (expect_gpus(), [behind_switch(gpu=8)], ["fail", "pcie.narrow"]),
        (expect_gpus(), [behind_switch(gpu=8, port_most=8)], ["pass"]),
        (expect_gpus(width=16), [behind_switch(gpu=8, port_most=8)], ["fail", "pcie.narrow"]),
        (expect_gpus(width=4), [behind_switch(gpu=4, uplink=8)], ["fail", "pcie.narrow"]),
        (expect_gpus(2, width=16), TWO_FUNCTIONS, ["fail", "pcie.narrow"]),
        (expect_gpus(2, width=16), [behind_switch()], ["fail", "pcie.missing"]),
        (expect_gpus(width=16), [behind_switch(), behind_switch(slot="04")], ["warn", "pcie.extra"]),
        (expect_gpus(width=16), [behind_switch(uplink=None)], ["unknown", "pcie.unknown"]),
        (expect_gpus(), [[("00:05.0", GPU, 0, 255)]], ["pass"]),
    ],
)
def test_pcie(site, host, chains, expected):
    assert codes(judge(site, "pcie", pci(*chains), host)) == expected


def test_a_narrow_uplink_is_named_once_with_the_devices_behind_it(site):
    files = pci(behind_switch(uplink=8), behind_switch(uplink=8, slot="04"))
    _, (finding,) = judge(site, "pcie", files, expect_gpus(2, width=16))
    assert (finding["subject"], finding["expected"], finding["seen"]) == ("0000:01:00.0", "x16", "x8")
    assert "0000:03:00.0" in finding["message"] and "0000:04:00.0" in finding["message"]


def ports(carrier=1, flags="0x1003"):
    facts = f"address:02:00:00:00:00:99 flags:{flags} carrier:{carrier} bonding_slave/perm_hwaddr:02:00:00:00:00:01"
    return {"net.txt": "".join(f"/sys/class/net/eno1/{fact}\n" for fact in facts.split())}


RIGHT = ("eno1", "leaf.a", "Ethernet1/1")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (lldp(("eno1", "LEAF.A.dc.example", "Eth1/1")), ["pass"]),
        (lldp(("eno1", "leaf.a", "Ethernet1/10")), ["fail", "cabling.wrong-port"]),
        (lldp(("eno1", "leaf.a", "Ethernet1/1/1")), ["fail", "cabling.wrong-port"]),
        (lldp(("eno1", "leaf.b", "Ethernet1/1")), ["fail", "cabling.wrong-port"]),
        (lldp(RIGHT, ("eno1", "a-bmc", "eth0")), ["pass"]),
        (lldp(RIGHT, ("eno1", "leaf.a", "Ethernet1/2")), ["unknown", "cabling.conflict"]),
        (lldp(RIGHT, ("eno2", "leaf.a", "Ethernet1/2")), ["warn", "cabling.unplanned"]),
        (lldp(), ["unknown", "cabling.no-neighbour"]),
        (lldp(RIGHT) | ports(), ["pass"]),
        (lldp(RIGHT) | ports(carrier=0), ["fail", "cabling.no-link"]),
        (lldp(RIGHT) | ports(flags="0x1002"), ["unknown", "cabling.no-neighbour"]),
        (lldp() | {"net.txt": "/sys/class/net/eth9/carrier:1\n"}, ["fail", "cabling.no-port"]),
        (ports(), ["unknown", "cabling.unknown"]),
    ],
)
def test_cabling(site, files, expected):
    assert codes(judge(site, "cabling", files, cables=[("n1:eno1", "leaf.a:Ethernet1/1")])) == expected


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("Et", "Ethernet"),
        ("Gi", "GigabitEthernet"),
        ("GE", "GigabitEthernet"),
        ("XGE", "Ten-GigabitEthernet"),
        ("TenGigE", "TenGigabitEthernet"),
        ("WGE", "Twenty-FiveGigE"),
        ("Twe", "TwentyFiveGigE"),
        ("FGE", "FortyGigE"),
        ("Fo", "FortyGigabitEthernet"),
        ("HGE", "HundredGigE"),
        ("Hu", "HundredGigabitEthernet"),
        ("FH", "FourHundredGigE"),
    ],
)
def test_short_port_names(site, short, long):
    assert (
        judge(site, "cabling", lldp(("eno1", "sw", f"{long} 1/2")), cables=[("n1:eno1", f"sw:{short}1/2")])[0] == "pass"
    )


def test_a_bond_member_is_found_by_its_permanent_mac(site):
    files = lldp(RIGHT) | ports()
    assert judge(site, "cabling", files, cables=[("n1:02:00:00:00:00:01", "leaf.a:Eth1/1")])[0] == "pass"


FIRST, SECOND = "02:00:00:00:00:01", "02:00:00:00:00:02"
LINK = {"ports": [FIRST, SECOND], "bond": "802.3ad", "vlan": 20, "mtu": 9000}
PULLED = {"carrier": 0, "speed": -1, "aggregator": 2}


def by_the_released_probe(files):
    lines = [line for line in files["net.txt"].splitlines(True) if "/speed:" not in line and "/mtu:" not in line]
    return {"net.txt": "".join(lines), "status.json": {"net.txt": 0}}


@pytest.mark.parametrize(
    ("link", "files", "expected"),
    [
        ({"speed": "25G"}, bond({}, {}), []),
        ({}, bond({}, PULLED), [("no-link", SECOND)]),
        ({"speed": "25G"}, bond(PULLED, {}), [("no-link", FIRST)]),
        ({}, bond({}, {"flags": "0x1002", "master": None}), [("no-link", SECOND)]),
        ({}, bond({}), [("no-port", SECOND)]),
        ({}, bond({"speed": 10000}, {"aggregator": 2}), [("wrong-speed", FIRST)]),
        ({}, bond({"speed": 10000}, {"speed": 10000}), []),
        ({"speed": "10G"}, bond({"speed": 10000}, {}), [("wrong-speed", SECOND)]),
        ({}, bond({}, {"speed": -1}), []),
        ({"speed": "25G"}, bond({}, {"speed": -1}), [("link-unknown", SECOND)]),
        ({}, bond({"master": None}, {}), [("not-bonded", FIRST)]),
        ({}, bond({}, {"master": "bond1"}), [("not-bonded", SECOND)]),
        ({}, bond({}, {"aggregator": 2}), [("not-bonded", SECOND)]),
        ({}, bond({}, {}, PULLED | {"master": None}), []),
        ({}, bond({}, {}, mode="active-backup"), [("wrong-setting", "link.bond")]),
        ({"bond": "active-backup"}, bond({}, {}, mode="active-backup"), []),
        ({}, bond({}, {}, vlan=200), [("wrong-setting", "link.vlan")]),
        ({}, bond({}, {}, mtu=1500), [("wrong-setting", "link.mtu")]),
        ({"mtu": None}, bond({}, {}, mtu=1500), []),
        ({"ports": [FIRST], "bond": None}, bond({"master": None}), [("wrong-setting", "link.vlan")]),
        ({"ports": [FIRST], "bond": None, "vlan": None}, bond({"master": None}), []),
        ({"ports": ["NIC.1", "eno2"]}, bond({}, {}), [("link-unknown", "NIC.1")]),
        ({"ports": None}, bond({}, PULLED, PULLED | {"master": None}), [("no-link", "eno2")]),
        ({"ports": None}, bond({}) | {"ip.json": [{"ifname": "eno1"}]}, [("link-unknown", "link")]),
        ({"ports": None}, by_the_released_probe(bond({})), []),
        ({}, bond({}, {}) | {"status.json": {"net.txt": 0, "ip.json": 127}}, [("link-unknown", "link")]),
        ({}, {"net.txt": bond({}, {})["net.txt"]}, []),
        ({}, lldp(), [("unknown", "n1")]),
        ({"speed": "25G"}, by_the_released_probe(bond({}, {})), []),
        ({}, by_the_released_probe(bond({}, {"master": None})), [("not-bonded", SECOND)]),
    ],
)
def test_a_link_without_planned_cables(site, link, files, expected):
    keys = {key: value for key, value in (LINK | link).items() if value}
    verdict, findings = judge(site, "cabling", files, {"link": keys, "address": "192.0.2.1"})
    assert [(found["code"].removeprefix("cabling."), found["subject"]) for found in findings] == expected
    assert (verdict == "pass") == (not expected)


@pytest.mark.parametrize(("planned", "subject"), [("[1-2]", "eno2"), ("1", SECOND)])
def test_a_pulled_member_is_one_finding_although_its_neighbour_lingers(site, planned, subject):
    files = bond({}, PULLED) | lldp(("eno1", "sw", "swp1"), ("eno2", "sw", "swp2"))
    _, (finding,) = judge(site, "cabling", files, {"link": LINK}, [(f"n1:eno{planned}", f"sw:swp{planned}")])
    assert (finding["code"], finding["subject"]) == ("cabling.no-link", subject)


def test_a_swap_within_one_host_is_named_and_a_shift_is_not(site):
    cables = [("n1:eno[1-2]", "sw:swp[1-2]")]
    swapped = judge(site, "cabling", lldp(("eno1", "sw", "swp2"), ("eno2", "sw", "swp1")), cables=cables)
    assert codes(swapped) == ["fail", "cabling.swapped", "cabling.swapped"]
    assert swapped[1][0]["remedy"] == "Swap the cables in sw:swp1 and sw:swp2."
    shifted = judge(site, "cabling", lldp(("eno1", "sw", "swp2"), ("eno2", "sw", "swp3")), cables=cables)
    assert codes(shifted) == ["fail", "cabling.wrong-port", "cabling.wrong-port"]


FAILING = [
    ("clock", clock(100), {}),
    ("disks", lsblk(ROOT_ON_LVM), {"root_disk": {"serial": "OTHER"}}),
    ("pcie", pci(behind_switch(uplink=8)), expect_gpus(width=16)),
    ("cabling", lldp(("eno1", "sw", "swp2")), {}),
]


@pytest.mark.parametrize(("check", "files", "host"), FAILING, ids=[row[0] for row in FAILING])
def test_output_cut_short_never_turns_a_failure_into_a_pass(site, check, files, host):
    ((name, content),) = files.items()
    text = content if isinstance(content, str) else json.dumps(content)
    for length in [*range(0, len(text), len(text) // 8), len(text)]:
        verdict, _ = judge(site, check, {name: text[:length]}, host, [("n1:eno1", "sw:swp1")])
        assert verdict in ("fail", "unknown"), length


@pytest.mark.parametrize("status", [1, 124, -1])
def test_a_tool_that_failed_is_unknown_whatever_it_printed(site, status):
    files = lsblk(ROOT_ON_LVM) | {"status.json": {"lsblk.json": status}}
    assert judge(site, "disks", files, {"root_disk": {"serial": "BOOT"}})[0] == "unknown"


def test_what_a_switch_says_cannot_steer_the_terminal(site):
    judge(site, "cabling", lldp(("eno1", "evil\x1b[2J\nn2: forged", "p")), cables=[("n1:eno1", "sw:swp1")])
    out = site.text("validate", "--from", "saved").out
    assert "evil\\x1b[2J\\x0an2: forged" in out
    assert "\x1b" not in out
