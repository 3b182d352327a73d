"""The `roce` check: settings against the profile and the peers, counters, rail cabling, and its probe."""

import shutil

import pytest

from harness import by_case, reference, with_faults
from snapshots import codes, judge, lldp
from test_gpu_checks import assert_outcomes, judge_all
from test_optics import fake_adapter, in_a_namespace, outputs, run_probe
from test_probe_scripts import NIC, StandIn
from test_rails import DOWN, adapters, gpus_on_bus, listing

LINK_LOCAL, IPV4 = "fe80:0000:0000:0000:0000:00ff:fe00:0001", "0000:0000:0000:0000:0000:ffff:c000:0207"
IPV6 = "2001:0db8:0000:0000:0000:0000:0000:0007"
V1, V2 = "IB/RoCE v1", "RoCE v2"
GIDS = {0: (LINK_LOCAL, V1), 1: (LINK_LOCAL, V2), 2: (IPV4, V1), 3: (IPV4, V2)}
PROFILE = {"gid": 3, "mtu": 9000, "pfc": 3, "dscp": 26, "ecn": True}


def dcb_pfc(*lossless):
    return "prio-pfc " + " ".join(f"{one}:{'on' if one in lossless else 'off'}" for one in range(8)) + "\n"


def mlnx_qos(trust="dscp", priority=3, lossless=3):
    flags = "   ".join(str(int(one == lossless)) for one in range(8))
    table = f"\tprio:{priority} dscp:27,26,\nPFC configuration:\n\tpriority    0   1\n\tenabled     {flags}   \n"
    return f"Priority trust state: {trust}\ndscp2prio mapping:\n{table}"


def rail(number, gids=GIDS, mtu=9000, pfc=(3,), table="26:3 48:6", ecn=(1, 1), bus=None, links="", more="", qos=None):
    """A GID is its address and type, and perhaps its interface."""
    name, interface = f"mlx5_{number}", f"eth{number}"
    sysfs = more
    for index, (address, kind, *owner) in gids.items():
        sysfs += f"gids/{index}:{address}\ngid_attrs/types/{index}:{kind}\n"
        sysfs += f"gid_attrs/ndevs/{index}:{(*owner, interface)[0]}\n"
    for role, on in zip(("np", "rp"), ecn, strict=False):
        for priority in range(8):
            sysfs += f"/sys/class/net/{interface}/ecn/roce_{role}/enable/{priority}:{on if priority == 3 else 1}\n"
    place = f"pci:0000:{number if bus is None else bus:02x}:00.0\ninterface:{interface}\n"
    dcb = [("dcb-pfc", dcb_pfc(*pfc)), ("dcb-app", f"dscp-prio {table}\n" if table else "")]
    tools = [
        ("links", f"{place}net/{interface}/mtu:{mtu}\n{links}"),
        ("sysfs", sysfs, 2),
        *(dcb if qos is None else qos),
    ]
    return [(name, *tool) for tool in tools]


def host(*rails, gpus=True):
    ports = listing(adapters(len(rails), layer="Ethernet")) | (gpus_on_bus("2330", len(rails)) if gpus else {})
    return ports | {"roce.txt": outputs(*(output for one in rails for output in one))}


def planned(**keys):
    return {"infiniband": {"roce": True}, "roce": PROFILE | keys}


def second(**changes):
    return host(rail(0), rail(1, **changes))


MOVED = {0: GIDS[0], 1: GIDS[1], 4: GIDS[2], 5: GIDS[3]}
NO_ADDRESS = {0: GIDS[0], 1: GIDS[1]}
NO_TOOLS = [("dcb-pfc", "", 127), ("mlnx_qos", "", 127)]
SETTINGS = {
    "sound": (second(), planned(), "pass"),
    "no address": (second(gids=NO_ADDRESS), planned(), "fail gid"),
    "only v1": (second(gids=NO_ADDRESS | {3: (IPV4, V1)}), planned(), "fail gid"),
    "a GID that has moved": (second(gids=MOVED), planned(), "fail gid"),
    "any index": (host(rail(0, MOVED), rail(1, MOVED)), {"roce": {}}, "pass"),
    "a link-local index": (second(), planned(gid=1), "fail gid"),
    "a container's GID": (second(gids=MOVED | {3: (IPV4, V2, "macvlan0")}), planned(), "fail gid"),
    "a VLAN's GID": (second(gids={3: (IPV4, V2, "v9")}, links="net/v9/mtu:9000\n"), planned(), "pass"),
    "that VLAN's MTU": (second(gids={3: (IPV4, V2, "v9")}, links="net/v9/mtu:1500\n"), planned(), "fail mtu"),
    "IPv6 as planned": (host(rail(0, {3: (IPV6, V2)})), planned(ipv6=True), "pass"),
    "IPv6 in place of IPv4": (host(rail(0, {3: (IPV6, V2)})), planned(), "fail gid"),
    "a small MTU": (second(mtu=1500), planned(), "fail mtu"),
    "no PFC": (second(pfc=()), planned(), "fail pfc"),
    "more PFC": (second(pfc=(3, 4)), planned(), "fail pfc"),
    "two priorities": (host(rail(0, pfc=(3, 4))), planned(pfc=[4, 3], ecn=False), "pass"),
    "lossy on purpose": (host(rail(0, pfc=())), planned(pfc="none"), "pass"),
    "trusts PCP": (second(table=""), planned(), "fail dscp"),
    "PCP on purpose": (host(rail(0, table="")), {"roce": {"trust": "PCP"}}, "pass"),
    "a lossy queue": (second(table="26:0"), planned(), "fail dscp"),
    "the default queue": (second(table="48:6"), planned(), "pass"),
    "another DSCP": (second(), planned(dscp=10), "fail dscp"),
    "a forced class": (host(rail(0, more="tc/1/traffic_class:Global tclass=106\n")), planned(), "pass"),
    "another forced class": (second(more="tc/1/traffic_class:Global tclass=41\n"), planned(), "fail dscp"),
    "no notices": (second(ecn=(0, 1)), planned(), "fail ecn"),
    "no reaction": (second(ecn=(1, 0)), planned(), "fail ecn"),
    "mlnx_qos": (second(qos=[("mlnx_qos", mlnx_qos())]), planned(), "pass"),
    "mlnx_qos, PCP": (second(qos=[("mlnx_qos", mlnx_qos("pcp"))]), planned(), "fail dscp"),
    "mlnx_qos, wrong": (second(qos=[("mlnx_qos", mlnx_qos(priority=5, lossless=5))]), planned(), "fail dscp pfc"),
    "no tools": (second(qos=NO_TOOLS), planned(), "unknown unknown"),
    "no tools, none needed": (second(qos=NO_TOOLS, ecn=()), {"roce": {"mtu": 9000}}, "pass"),
    "a driver without ECN files": (second(ecn=()), planned(), "unknown unknown"),
    "a rail that was not read": (second() | {"roce.txt": outputs(*rail(0))}, planned(), "unknown unknown"),
    "cut short": (second() | {"roce.txt": outputs(*rail(0))[:-4]}, planned(), "unknown unknown"),
    "no file": (listing(adapters(2, layer="Ethernet")), planned(), "unknown unknown"),
    "a rail that is down": (
        host(rail(0)) | listing(adapters(1, layer="Ethernet") + adapters(1, state=DOWN, layer="Ethernet")),
        planned(),
        "pass",
    ),
    "a port that is no rail": (second(mtu=1500), planned(devices="mlx5_0"), "pass"),
    "a rail that is not there": (second(), planned(devices=["mlx5_0", "mlx5_9"]), "unknown unknown"),
    "no profile": (second(), {}, "pass"),
    "no profile, and no address": (second(gids=NO_ADDRESS), {}, "warn uneven"),
    "no profile, and no tools": (second(qos=NO_TOOLS), {"infiniband": {"roce": True}}, "pass"),
    "no profile, and one rail apart": (host(rail(0, mtu=1500, pfc=()), rail(1), rail(2)), {}, "warn uneven"),
}


def test_settings_against_the_profile(site):
    found = assert_outcomes(site, "roce", SETTINGS)
    assert [(one["subject"], one["message"]) for one in found["a GID that has moved"]] == [
        ("mlx5_1", "GID 3 is empty, and the RoCE v2 GID of 192.0.2.7 is at index 5")
    ]
    assert [one["subject"] for one in found["no profile, and one rail apart"]] == ["mlx5_0"]


def test_it_leaves_other_hosts_alone(site):
    cases = [
        (host(rail(0, pfc=(), mtu=1500), gpus=False), {}),
        (listing(adapters(2)) | {"roce.txt": outputs()}, {}),
        (
            listing(adapters(2, layer="Ethernet")) | {"status.json": {"infiniband.txt": 0}},
            {"infiniband": {"roce": True}},
        ),
        (second(), {"infiniband": {"count": 0}}),
    ]
    for _, (finding,) in judge_all(site, "roce", cases):
        assert finding["message"] == "the check could not run: the host shows no RoCE rail"


def grown(before, after, source="sysfs", seconds=600):
    def reading(text):
        return outputs(("mlx5_0", source, text), ("mlx5_0", {"sysfs": "ethtool", "ethtool": "sysfs"}[source], ""))

    return host(rail(0)) | {
        "boot.txt": f"id=1\nuptime={100 + seconds}\n",
        "earlier-counters-roce.txt.boot": "id=1\nuptime=100\n",
        "earlier-counters-roce.txt": reading(before),
        "counters-roce.txt": reading(after),
    }


def test_counters_by_their_growth(site):
    def sysfs(name, before, after, more=""):
        return grown(f"hw_counters/{name}:{before}\n", f"hw_counters/{name}:{after}\n{more}")

    def wire(name, after):
        return grown("", f"     {name}: {after}\n", "ethtool")

    lost = "packet_seq_err out_of_sequence local_ack_timeout_err out_of_buffer roce_adp_retrans out_of_seq_request"
    cases = {
        **{name: (sysfs(name, 5, 50), "warn loss") for name in lost.split()},
        "old loss": (sysfs("packet_seq_err", 9000, 9000), "pass"),
        "a few": (sysfs("packet_seq_err", 0, 9), "pass"),
        "few for the traffic": (sysfs("packet_seq_err", 0, 50, "counters/port_xmit_packets:900000000\n"), "pass"),
        "cleared in between": (sysfs("packet_seq_err", 9000, 50), "warn loss"),
        "a connection gave up": (sysfs("retry_exceeded_err", 0, 1), "warn loss"),
        "ECN at work": (sysfs("np_cnp_sent", 0, 10**9), "pass"),
        "notices ignored": (sysfs("rp_cnp_ignored", 0, 500), "warn congested"),
        "discards": (wire("rx_prio3_buf_discard", 500), "warn loss"),
        "short pauses": (wire("rx_prio3_pause_duration", 50 * 10**6), "pass"),
        "paused": (wire("rx_prio3_pause_duration", 120 * 10**6), "warn congested"),
        "pausing": (wire("tx_prio3_pause_duration", 120 * 10**6), "warn congested"),
        "a storm": (wire("tx_pause_storm_error_events", 1), "fail pause-storm"),
        "stray bad frames": (wire("rx_crc_errors_phy", 15), "pass"),
        "bad frames": (wire("rx_crc_errors_phy", 500), "fail errors"),
        "ethtool is new": (
            wire("rx_crc_errors_phy", 500) | {"earlier-counters-roce.txt": outputs(("mlx5_0", "ethtool", "", 127))},
            "pass",
        ),
        "no counters": (
            host(rail(0)) | {"counters-roce.txt": outputs(("mlx5_0", "sysfs", "", 124))},
            "unknown unknown",
        ),
    }
    found = assert_outcomes(site, "roce", {name: (files, planned(), to) for name, (files, to) in cases.items()})
    assert found["paused"][0]["message"].startswith("the switch paused the host for 20%")
    assert found["pausing"][0]["message"].startswith("the host paused the switch")


def test_the_recordings(site):
    def sample(name):
        return reference(f"cluster/samples/roce/{name}").read_text()

    before, after = sample("rxe_counters_before-loss.txt"), sample("rxe_counters_after-loss.txt")
    rxe = {"roce.txt": outputs(("rxe0", "sysfs", sample("rxe_sysfs.txt")))}
    qos, dcb = (second(qos=[one]) for one in (("mlnx_qos", sample("mlnx_qos.txt")), ("dcb-pfc", sample("dcb_pfc.txt"))))
    cases = {
        "loss": (grown(before, after), planned(), "warn loss"),
        "only retries": (grown(before, after.replace("rcvd_seq_err:19", "rcvd_seq_err:0")), planned(), "pass"),
        "Soft-RoCE": (rxe, {"roce": {"gid": 1}}, "pass"),
        "Soft-RoCE at mlx5's index": (rxe, {"roce": {"gid": 3}}, "fail gid"),
        "mlnx_qos": (qos, planned(), "pass"),
        "mlnx_qos, another DSCP": (qos, planned(dscp=40), "fail dscp"),
        "dcb": (dcb, {"roce": {"pfc": 3}}, "pass"),
        "dcb, another priority": (dcb, {"roce": {"pfc": 4}}, "fail pfc"),
    }
    assert assert_outcomes(site, "roce", cases)["loss"][0]["message"] == "rcvd_seq_err grew by 19 in 600 s"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (host(rail(0, mtu=1500), rail(1), rail(2)), {"gid": 3, "mtu": 9000, "pfc": [3], "trust": "dscp", "ecn": True}),
        (
            host(rail(0, {5: (IPV6, V2)}, ecn=(), more="traffic_class:Global tclass=106\n"), gpus=False),
            {"gid": 5, "ipv6": True, "mtu": 9000, "pfc": [3], "trust": "dscp", "dscp": 26, "devices": ["mlx5_0"]},
        ),
        (
            host(*(rail(number, pfc=(), table="", ecn=()) for number in range(2))),
            {"gid": 3, "mtu": 9000, "pfc": ["none"], "trust": "pcp"},
        ),
    ],
)
def test_a_profile_describes_the_rails(site, files, expected):
    judge_all(site, "roce", [(files, {})])
    learnt = site("profile", "--from", "saved").json["expect"]
    assert learnt["roce"] == expected
    ((_, found),) = judge_all(site, "roce", [(files, learnt)])
    assert [one["code"] for one in found] == ["roce.mtu"] * files["roce.txt"].count("mtu:1500")


def odd_ones(site, hosts):
    site.edit(version=1, profiles={"p": {}}, hosts=[{"name": f"n[1-{len(hosts)}]", "profile": "p"}])
    shutil.rmtree(site.directory / "saved", ignore_errors=True)
    for number, files in enumerate(hosts, 1):
        for name, content in files.items():
            site.write(f"saved/n{number}/{name}", content)
    judged = site("validate", "--from", "saved", "--only", "roce").hosts
    return {(name, one["subject"]): one for name, found in judged.items() for one in found["findings"]}


def test_settings_against_the_peers(site):
    changes = [{}] * 7 + [{"mtu": 4200}, {"pfc": ()}, {"table": ""}, {"gids": MOVED}, {"ecn": (1, 0)}]
    found = odd_ones(site, [host(rail(0, **one), rail(1, **one)) for one in changes])
    assert {(name, subject) for (name, subject), one in found.items() if one["code"] == "peers.odd"} == {
        ("n8", "RoCE MTU"),
        ("n9", "RoCE PFC priority"),
        ("n10", "RoCE trust state"),
        ("n11", "RoCE GID index"),
        ("n12", "RoCE ECN"),
    }


def cabled(switches):
    """Rails are numbered by PCI address, which here is the reverse of the adapters' names."""
    rails = [rail(number, bus=9 - number) for number in range(4)]
    return host(*rails) | lldp(*((f"eth{3 - place}", switch, "swp1") for place, switch in enumerate(switches)))


def test_rails_against_those_of_the_peers(site):
    large, small, shared, flat = "abcd", "efgh", "iijj", "kkkk"
    sound = [large] * 12 + [small] * 2 + [shared] * 4 + [flat] * 4
    assert odd_ones(site, [cabled(switches) for switches in sound]) == {}
    found = odd_ones(site, [cabled(switches) for switches in ["acbd", "ijij", *sound]])
    assert {(name, subject[-1]) for name, subject in found} == {("n1", "b"), ("n1", "c"), ("n2", "i"), ("n2", "j")}
    assert found["n1", "RoCE rails on b"]["message"] == (
        "has rail 3 (mlx5_1) on b, where 12 of the 13 like hosts on that switch have rail 2 (mlx5_2)"
    )


def interfaces(*names):
    lines = [
        f"/sys/class/net/eth{number}/{file}:{value}\n"
        for number, name in enumerate(names)
        for file, value in {"address": f"02:00:00:00:00:0{number + 1}", "rdma": name, "rdma_number": number}.items()
    ]
    return {"net.txt": "".join(lines)}


@pytest.mark.parametrize("names", [("mlx5_0", "mlx5_1"), ("rocep26s0", "rocep60s0")])
def test_rails_against_a_plan_that_names_adapters(site, names):
    cables = [("n1:mlx5_0", "a:swp1"), ("n1:mlx5_1", "b:swp1")]
    right, crossed = (interfaces(*names) | lldp(("eth0", a, "swp1"), ("eth1", b, "swp1")) for a, b in ("ab", "ba"))
    assert codes(judge(site, "cabling", right, {"expect": planned()}, cables)) == ["pass"]
    assert codes(judge(site, "cabling", crossed, {"expect": planned()}, cables)) == ["fail"] + ["cabling.swapped"] * 2
    site.write("cabling.yaml", {"cables": [{"a": a, "z": z, "protocol": "ethernet"} for a, z in cables]})
    site.edit(hosts=[{"name": "n1"}])
    assert site("validate", "--from", "saved", "--only", "cabling").codes == {"n1": ["cabling.swapped"] * 2}
    assert [move["kind"] for move in site("cabling", "--from", "saved").json["moves"]] == ["swap"]


def fake_rail(site, number, interface, owner=None):
    files = {
        "ports/1/link_layer": "Ethernet",
        "ports/1/gids/9": "0000:" * 7 + "0000",
        "ports/1/hw_counters/lifespan": 10,
    }
    for index, (address, kind) in GIDS.items():
        for directory, value in {
            "gids": address,
            "gid_attrs/types": kind,
            "gid_attrs/ndevs": owner or interface,
        }.items():
            files[f"ports/1/{directory}/{index}"] = value
    fake_adapter(site, f"mlx5_{number}", 0x10 + number, interface, **files)
    for name, value in {"mtu": 9000, "ecn/roce_np/enable/3": 1, "ecn/roce_rp/enable/3": 1}.items():
        site.write(f"sys/net/{interface}/{name}", f"{value}\n")


def test_the_probe_reads_settings_and_counters(site):
    fake_rail(site, 0, "eth0")
    fake_rail(site, 1, "eth1", "tagged")
    fake_rail(site, 2, "eth2", "pod")
    fake_adapter(site, "mlx5_3", 0x20, "ib0")
    for lower, upper, kind in (("eth1", "tagged", "vlan"), ("eth2", "pod", "macvlan")):
        site.write(f"sys/net/{lower}/upper_{upper}/uevent", f"DEVTYPE={kind}\n")
        site.write(f"sys/net/{upper}/mtu", "9000\n")
    site.write("pfc", dcb_pfc(3))
    site.write("statistics", "NIC statistics:\n     rx0_packets: 5\n     rx_crc_errors_phy: 0\n")
    here = site.directory
    tools = {
        "dcb": f'case "$*" in "pfc show dev eth"?) cat {here}/pfc;; "-N app show dev eth"?) echo dscp-prio 26:3;; esac',
        "mlnx_qos": f"touch {here}/asked",
        "ethtool": f'[ "$1" = -S ] && cat {here}/statistics',
    }
    before = run_probe(site, "roce", tools)
    assert "mlx5_3" not in before["roce.txt"] and "gids/9" not in before["roce.txt"] and not (here / "asked").exists()
    site.write("statistics", "     rx_crc_errors_phy: 700\n")
    site.write("sys/infiniband/mlx5_1/ports/1/hw_counters/packet_seq_err", "90\n")
    site.write("qos", mlnx_qos())
    files = run_probe(site, "roce", tools | {"dcb": "exit 127", "mlnx_qos": f"cat {here}/qos"})
    more = {
        "boot.txt": "id=1\nuptime=700\n",
        "earlier-counters-roce.txt.boot": "id=1\nuptime=100\n",
        "earlier-counters-roce.txt": before["counters-roce.txt"],
    }
    files |= more | {"status.json": files["status.json"] | dict.fromkeys(more, 0)}
    first, later = (
        found for _, found in judge_all(site, "roce", [(one, {"roce": PROFILE}) for one in (before, files)])
    )
    assert [(one["code"], one["subject"]) for one in first] == [("roce.gid", "mlx5_2")]
    assert sorted((one["code"], one["subject"]) for one in later) == [
        *(("roce.errors", f"mlx5_{number}") for number in range(3)),
        ("roce.gid", "mlx5_2"),
        ("roce.loss", "mlx5_1"),
    ]


def test_the_real_dcb_shows_nothing_of_a_virtual_port(site):
    fake_rail(site, 0, "v0")
    files = run_probe(site, "roce", in_a_namespace(site, "dcb"))
    assert "not supported" in files["roce.txt"]
    judged = judge_all(site, "roce", [(files, {"roce": {"gid": 3}}), (files, {"roce": PROFILE})])
    assert [result for result, _ in judged] == ["pass", "unknown"]


def test_the_probe_names_the_adapter_of_each_interface(site):
    adapter = f"{NIC}/infiniband/rocep28s0"
    stand_in = StandIn(site, {f"{adapter}/device/net/eno1/type": 1}, expect={})
    site.write("cabling.yaml", {"cables": [{"a": "n1:mlx5_0", "z": "leaf1:swp1", "protocol": "ethernet"}]})
    assert "eno1/rdma:rocep28s0\n" in stand_in.run("validate")["net.txt"]
    assert stand_in.judge("--only", "cabling")["checks"] == {"cabling": "pass"}


def test_simulated_hosts(site, rack):
    cases = ["roce-no-pfc", "roce-loss", "ib-errors", ""]
    expect = {"infiniband": {"count": 2, "roce": True}, "roce": PROFILE}
    lab = rack(with_faults(cases), installed=True, platform={"infiniband": expect["infiniband"]})
    site.edit(profiles={"p": {"expect": expect}})
    site("adopt", "--all")
    result = site("validate", "--only", "roce", "--save", "saved")
    raised = {name: [code for code in found if code.startswith("roce.")] for name, found in result.codes.items()}
    assert by_case(cases, {name: found for name, found in raised.items() if found}) == {
        "roce-no-pfc": ["roce.pfc"],
        "roce-loss": ["roce.loss"],
    }
    # A reading of counters that nothing judges would hide their growth.
    taken = {path.name for path in (site.directory / "saved/n3").iterdir()}
    assert "infiniband.txt" in taken and "counters-infiniband.txt" not in taken
    lab("fault", "n1", "ib-down")
    assert "roce.pfc" in site("validate", "n1").codes["n1"]
    lab("repair", "n1", "ib-down")
    lab("repair", "n1", "roce-no-pfc")
    assert site("validate", "n1", "--only", "roce").hosts["n1"]["checks"]["roce"] == "pass"


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("roce: {pfc: [3, 8]}", "not '8'"),
        ("roce: {trust: cos}", "dscp or pcp"),
        ("roce: {dscp: 106}", "from 0 to 63"),
        ("tests: {required: [pairs, nfs]}", "pairs or fabric or nccl or storage, not 'nfs'"),
        ("tests: {launcher: aprun}", "srun or mpirun"),
    ],
)
def test_a_wrong_value_is_refused_with_its_place(site, key, message):
    site.write("site.yaml", f"version: 1\nhosts:\n  - name: n1\n    expect:\n      {key}\n")
    result = site.text("check")
    assert result.status == 2 and "site.yaml:5:" in result.err and message in result.err
