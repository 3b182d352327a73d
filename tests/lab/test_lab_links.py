"""The lab's model of links, and the tools that measure it."""

import json
import re
import subprocess
import uuid
from collections import Counter

import pytest

from fabrics import Fabric, Simulator, fat_tree, plan
from harness import ENVIRONMENT, LAB, Site, netboot_site, reference, technician, wait_for
from lab_flows import FLAGS, FlowLab, address, machine, rate

HEALTHY = pytest.approx(390, rel=0.005)
BYTES = 390e9 / 8 * 5  # of one healthy flow
CUDA = f"{FLAGS} --use_cuda=0"
CABLES = [
    {"a": "n[1-2]:mlx5_[0-1]", "z": "leaf0:[1-4]"},
    {"a": "leaf1:[1-4]", "z": "n[3-4]:mlx5_[0-1]"},
    {"a": "leaf[0-1]:33", "z": "spine0:[1-2]"},
    {"a": "leaf[0-1]:34", "z": "spine1:[1-2]"},
]
FOUR = [machine(number) for number in range(1, 5)]
ROCE = {"count": 2, "roce": "yes", "rate": 200}


def share(part):
    return pytest.approx(390 * part, rel=0.005)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Four hosts on two leaves; two with RoCE; one with Debian's perftest and no cables; one without tools."""
    site = Site(tmp_path_factory.mktemp("links"))
    more = [machine(5, infiniband=ROCE, port_speed=100000), machine(6, infiniband=ROCE, port_speed=100000)]
    more += [machine(7, perftest="plain"), machine(8, perftest="none", iperf3="no")]
    lab = FlowLab(site, FOUR + more, cables=CABLES)
    yield lab
    site.close()
    lab.close()


@pytest.fixture
def lab(shared):
    yield shared
    shared("repair", "fabric", "all")


@pytest.fixture
def make(site):
    labs = []

    def start(*arguments, **keys):
        labs.append(FlowLab(site, *arguments, **keys))
        return labs[-1]

    yield start
    site.close()
    for each in labs:
        each.close()


def growth(before, after):
    return {port: after[port] - before[port] for port in after if after[port] != before[port]}


def counters(lab, host, option):
    """By description and port."""
    found, node = {}, None
    for line in lab.call(host, f"diagnose 240 ibqueryerrors {option}").out.splitlines():
        if heading := re.match(r'\w.* "(?:MF0;)?([^:"]*)', line):
            node = heading[1]
        elif row := re.match(r"   GUID \w+ port (\d+):", line):
            found[f"{node}:{row[1]}"] = Counter(
                {key: int(value) for key, value in re.findall(r"\[(\w+) == (\d+)", line)}
            )
    return found


def sysfs(lab, host):
    text = lab.run(host, "section counters-infiniband.txt infiniband_counters")["counters-infiniband.txt"].out
    return {name: int(value) for name, value in re.findall(r"mlx5_0/ports/1/counters/(\w+):(\d+)", text)}


def test_a_flow_has_the_ports_rate_and_loads_one_path(lab):
    before = lab.carried
    assert rate(lab.write_bw(1, 2)) == HEALTHY == rate(lab.call(2, "result s0"))
    assert growth(before, lab.carried) == dict.fromkeys(["n1:mlx5_0", "leaf0:3"], pytest.approx(BYTES, rel=0.005))
    before = lab.carried
    rates = [rate(each) for each in lab.in_turn(1, 3, 4)]
    assert rates == [HEALTHY] * 4 and len(set(rates)) > 1
    assert list(growth(before, lab.carried).values()) == [pytest.approx(sum(rates) * 5e9 / 8, rel=1e-4)] * 4


def test_the_options_change_the_figure(lab):
    assert rate(lab.write_bw(1, 3, flags=f"{FLAGS} -b")) == share(2)
    assert rate(lab.write_bw(1, 3, flags="-D 5")) == share(1e9 / 8 / 2**20)
    assert rate(lab.write_bw(1, 3, flags="--report_gbits --size=64")) < 4
    assert rate(lab.write_bw(5, 6, flags=f"{CUDA} -x 3 --tclass=106")) == share(0.5)


def test_describe_follows_the_platform(lab):
    tools = {"iperf3=yes", "perftest=yes", "cuda=yes"}
    gpus = {"peermem=yes", "gpu.mlx5_0=0", "gpu.mlx5_1=1"}
    assert {host: set(lab.call(host, "describe").out.split()) for host in (1, 5, 7, 8)} == {
        1: tools | gpus,
        5: tools | gpus | {"gid.mlx5_0=3", "gid.mlx5_1=3"},
        7: tools - {"cuda=yes"} | gpus,
        8: gpus,
    }


@pytest.mark.parametrize(
    ("host", "command", "status", "words"),
    [
        (1, "ib_write_bw -d 'mlx5 9'", 1, "IB device mlx5 9 not found"),
        (1, "ib_write_bw -i 2", 1, "Unable to query port 2"),
        (1, "ib_write_bw --fast", 1, "unrecognized option '--fast'"),
        (1, "ib_write_bw -s big", 1, "Message Size should be between"),
        (1, "ib_write_bw -s", 1, "requires an argument"),
        (7, "ib_write_bw --use_cuda=0", 1, "unrecognized option '--use_cuda=0'"),
        (7, "ib_write_bw", 1, "Port number 1 state is Down"),
        (8, "ib_write_bw", 127, "No such file"),
        (8, "iperf3 -s", 127, "No such file"),
        (1, "iperf3 -s --fast", 1, "unrecognized option"),
        (1, "iperf3 -s -t 5", 1, "client only"),
    ],
)
def test_a_server_that_cannot_start_says_why(lab, host, command, status, words):
    result = lab.run(host, "stop_flows", f"launch s 90 {command}", "section s listening s 18515")["s"]
    assert result.status == status and words in result.err


@pytest.mark.parametrize(
    ("pair", "server", "client", "words"),
    [
        ((1, 2), "-s 4096", "-s 8192", "Failed status 10"),
        ((1, 2), "-q 2", "-q 1", "Failed to exchange data"),
        ((1, 2), "", "--use_cuda=2", "No such device ID (2)"),
        ((1, 2), "", "--use_cuda=0 --use_cuda_dmabuf", "DMA-BUF is not supported"),
        ((5, 6), "-x 1", "-x 3", "Incompatibility issue with GID types"),
        ((5, 1), "", "-x 0", "Failed status 12"),
    ],
)
def test_ends_that_do_not_fit_both_fail(lab, pair, server, client, words):
    lab.serve(pair[1], f"ib_write_bw {server}")
    (result,) = lab.connect(pair[0], f"ib_write_bw {client} {address(pair[1])}")
    assert (result.status, lab.call(pair[1], "result s0").status) == (1, 1) and words in result.err


def test_a_server_has_its_port_to_itself_and_takes_one_client(lab):
    lab.serve(2, "ib_write_bw", "iperf3 -s -1")
    taken = lab.run(
        2, "launch a 9 ib_write_bw", "launch b 9 iperf3 -s -p 18516", "section a result a", "section b result b"
    )
    assert "Couldn't listen to port 18515" in taken["a"].err and "Address already in use" in taken["b"].err
    client = f"ib_write_bw {address(2)}"
    both = lab.run(1, f"launch a 9 {client}", f"launch b 9 {client}", "section a result a", "section b result b")
    assert both["a"].status == 0 and f"Couldn't connect to {address(2)}:18515" in both["b"].err
    lab.serve(2, "ib_write_bw")
    assert lab.call(2, "stop_flows").out == "stopped\n" and lab.call(2, "result s0").status == 126
    assert "Couldn't connect" in lab.connect(1, client)[0].err


def test_a_deadline_ends_a_lonely_server_and_a_run_that_is_too_long(lab):
    assert lab.run(2, "stop_flows", "launch s 0.1 ib_write_bw", "section s result s")["s"] == ("", 124, "")
    assert lab.write_bw(1, 2, flags="-D 40") == ("", 124, "")


def test_a_slow_adapter_is_slow_with_any_partner_and_either_way(lab):
    lab("fault", "n1", "slow-adapter", "mlx5_0", "70%")
    assert [rate(lab.write_bw(*pair)) for pair in [(1, 2), (3, 1)]] == [share(0.7)] * 2
    assert rate(lab.write_bw(1, 2, rail=1)) == HEALTHY
    truth = {"fault": "slow-adapter", "a": "n1:mlx5_0", "z": "leaf0:1", "share": 0.7, "chance": 1}
    assert lab["n1"]["link_faults"] == lab["fabric"]["faults"] == [truth]
    lab("repair", "n1", "slow-adapter")
    assert rate(lab.write_bw(1, 2)) == HEALTHY


def test_hidden_faults_show_in_no_reading_until_there_is_traffic(lab):
    def reading():
        found = lab.run(
            1,
            "section infiniband.txt x",
            "section errors diagnose 9 ibqueryerrors",
            "section map diagnose 9 ibnetdiscover",
        )
        return found["infiniband.txt"], found["errors"], found["map"].out.splitlines()[2:]

    before = reading()
    for fault in ("slow-adapter", "slow-gpudirect", "slow-cable", "lossy-cable", "flapping-cable", "black-hole"):
        lab("fault", "n1", fault)
    assert reading() == before
    lab("repair", "n1", "all")
    assert lab["fabric"]["faults"] == []


def test_a_slow_gpudirect_path_slows_only_gpu_memory(lab):
    lab("fault", "n2", "slow-gpudirect", "mlx5_0 30%")
    assert (rate(lab.write_bw(1, 2)), rate(lab.write_bw(1, 2, flags=CUDA))) == (HEALTHY, share(0.3))
    lab("fault", "n4", "no-peermem")
    assert "Couldn't allocate MR" in lab.write_bw(4, 3, flags=CUDA).err
    lab("repair", "n4", "all")


def test_a_lossy_cables_errors_grow_with_its_data_and_agree_everywhere(lab):
    lab("fault", "fabric", "lossy-cable", "leaf1:1 80%")
    start = sysfs(lab, 3)["symbol_error"]
    assert rate(lab.write_bw(4, 3)) == share(0.8)
    short = sysfs(lab, 3)["symbol_error"] - start
    lab.write_bw(4, 3, flags="-D 20")
    lab.write_bw(3, 4)
    errors, data, own = counters(lab, 1, "--skip-sl"), counters(lab, 1, "--counters"), sysfs(lab, 3)
    assert own["symbol_error"] - start == pytest.approx(5 * short, rel=0.02) and short > 100
    assert errors["n3 mlx5_0:1"] == {
        "SymbolErrorCounter": own["symbol_error"],
        "PortRcvErrors": own["port_rcv_errors"],
        "LinkDownedCounter": own["link_downed"],
    }
    assert errors["leaf1:1"]["SymbolErrorCounter"] > 100
    assert own["port_xmit_data"] == data["n3 mlx5_0:1"]["PortXmitData"] == data["leaf1:1"]["PortRcvData"]
    assert 4 * own["port_xmit_data"] == pytest.approx(lab.carried["n3:mlx5_0"], rel=1e-6)


def test_a_flapping_cable_drops_under_each_flow_which_dips_or_fails(lab):
    lab("fault", "n2", "flapping-cable", "mlx5_0")
    before = sysfs(lab, 2)["link_downed"]
    results = lab.in_turn(1, 2, 16)
    dips, failures = [rate(each) for each in results if not each.status], [each.err for each in results if each.status]
    assert dips and dips == [share(0.6)] * len(dips)
    assert failures and all("Failed status 12" in text for text in failures)
    assert sysfs(lab, 2)["link_downed"] - before == 16 == counters(lab, 1, "")["leaf0:3"]["LinkDownedCounter"]


def test_a_black_hole_hangs_and_a_dead_adapter_fails(lab):
    before = lab.carried
    lab("fault", "n2", "black-hole", "mlx5_0")
    lab("fault", "n2", "slow-adapter", "mlx5_1 0%")
    hung, dead = lab.write_bws(1, 2, [0, 1])
    assert hung == ("", 124, "") and (dead.status, "Failed status 12" in dead.err) == (1, True)
    assert lab.carried == before


def test_a_bad_uplink_slows_only_the_pairs_whose_route_takes_it(lab):
    lab("fault", "fabric", "slow-cable", "spine0:1 25%")
    assert sorted(rate(lab.write_bw(1, 3, rail)) for rail in (0, 1)) == [share(0.25), HEALTHY]
    lab("fault", "fabric", "cable-down", "leaf0:33")
    assert [rate(lab.write_bw(1, 3, rail)) for rail in (0, 1)] == [HEALTHY] * 2
    lab("fault", "fabric", "cable-down", "leaf0:34")
    assert "Failed status 12" in lab.write_bw(1, 3).err
    assert "leaf1" not in lab.call(1, "diagnose 9 ibnetdiscover").out


def test_iperf3_has_the_slower_ethernet_ports_rate_less_tcps_headers(lab):
    tcp = 1448 / 1538
    assert [rate(lab.iperf3(5, server)) for server in (6, 1)] == pytest.approx([100 * tcp, 25 * tcp], rel=0.005)
    lab("fault", "n6", "slow-ethernet", "40%")
    assert rate(lab.iperf3(5, 6)) == pytest.approx(40 * tcp, rel=0.005)
    assert rate(lab.write_bw(5, 6)) == share(0.5)
    lab("fault", "n6", "black-hole", "ethernet")
    assert lab.iperf3(5, 6) == ("", 124, "")


def test_flows_at_the_same_time_share_a_link(make):
    lab = make(FOUR, flow="2s", cables=CABLES[:3])
    assert [rate(each) for each in lab.write_bws(1, 3, [0, 1])] == [share(0.5)] * 2
    assert rate(lab.write_bw(1, 3)) == HEALTHY


def test_adaptive_routes_hide_a_bad_uplink_from_all_but_its_counters(make):
    uplinks = [{"a": f"leaf{leaf}:[33-36]", "z": f"spine[0-3]:{leaf + 1}"} for leaf in (0, 1)]
    lab = make(FOUR, cables=CABLES[:2] + uplinks, routing="adaptive", faults=["lossy-cable leaf0:35 50%"])
    assert rate(lab.write_bw(1, 3)) == HEALTHY
    carried = lab.carried
    assert [carried[f"leaf0:{port}"] for port in range(33, 37)] == [pytest.approx(BYTES / 4, rel=0.005)] * 4
    assert [port for port, found in counters(lab, 1, "").items() if found["SymbolErrorCounter"]] == ["spine2:1"]


def test_static_routes_between_all_pairs_load_every_link_about_evenly(make):
    hosts, rails = range(1, 9), range(8)
    lab = make([machine(host, 8) for host in hosts], flow=0, cables=plan(fat_tree(4, 8))["cables"])
    sources = [(host, rail) for host in hosts for rail in rails]

    def end(rail, source, target):
        return f"launch f 900 ib_write_bw -d mlx5_{rail} -D 1 -p {20000 + 8 * sources.index(source) + target}"

    for host in hosts:
        lab.run(host, *[end(rail, source, rail) for source in sources for rail in rails])
    for host in hosts:
        lab.run(host, *[f"{end(own, (host, own), rail)} {address(far)}" for own in rails for far, rail in sources])
    loads = {}
    for link in lab["fabric"]["links"]:
        loads.setdefault(re.sub(r"[\d:]", "", link["a"]), []).extend([link["a_to_z"], link["z_to_a"]])
    assert len(loads) == 3 and all(0 < max(tier) < 1.5 * min(tier) for tier in loads.values()), loads


def test_an_intermittent_fault_strikes_the_same_flows_whatever_else_has_run(make):
    def outcomes(seed, others):
        lab = make([{**FOUR[0], "faults": ["slow-adapter mlx5_0 50% chance=0.4"]}, *FOUR[1:]], seed=seed)
        lab.in_turn(1, 3, others)
        return [rate(each) for each in lab.in_turn(1, 2, 40)]

    first = outcomes(1, 0)
    assert 8 <= sum(each == share(0.5) for each in first) == 40 - sum(each == HEALTHY for each in first) <= 24
    assert outcomes(1, 3) == first != outcomes(2, 0)


def test_random_faults_follow_the_seed(make):
    hosts = [
        {
            "name": "n[1-100]",
            "bmc": "127.77.0.[1-100]",
            "machine": "simulated",
            "platform": {"infiniband": {"count": 8}},
        }
    ]
    one, again, other = (
        make(hosts, seed=seed, random_faults={"share": "5%"})["fabric"]["faults"] for seed in (1, 1, 2)
    )
    assert one == again != other and len({fault["a"] for fault in one}) == 40
    assert sum(fault["chance"] < 1 for fault in one) == 10
    assert len({fault["fault"] for fault in one}) == 5 and {0, 0.7} <= {fault["share"] for fault in one + other}


def test_a_host_that_goes_off_breaks_its_flow(make, site):
    lab = make(FOUR, flow="1h")
    lab.serve(2, "ib_write_bw", "ib_write_bw")
    waiting = lab.send(2, "section s result s1")
    client = lab.send(1, f"launch c 35 ib_write_bw {address(2)}", "section c result c")
    wait_for(lambda: lab["fabric"]["running_flows"])
    technician(site, 2, "ForceOff")
    assert "Failed status 12" in lab.receive(client)["c"].err and waiting.wait(60) != 0
    assert "n2 " not in lab.call(1, "diagnose 9 ibnetdiscover").out


@pytest.mark.parametrize("descriptions", ["names", "factory"])
def test_rackwake_reads_the_fabric_through_a_host(make, site, descriptions):
    cables = fat_tree(2, 2)
    site.write("cabling.yaml", plan(cables))
    lab = make([machine(number, 8) for number in (1, 2)], cables="cabling.yaml", descriptions=descriptions)
    site.edit(cabling="cabling.yaml")
    site("validate")
    clean = site("fabric", "--on", "n1").json
    assert (clean["faults"], clean["links"]) == ([], len(cables))
    lab("fault", "fabric", "lossy-cable", "n2:mlx5_0")
    lab("fault", "fabric", "cable-down", "spine7:3")
    lab("fault", "n1", "ib-slow")
    lab.write_bw(1, 2)
    codes = [fault["code"] for fault in site("fabric", "--on", "n1").json["faults"]]
    assert sorted(codes) == ["fabric.errors", "fabric.missing-link", "fabric.slow-link"]


@pytest.mark.parametrize(
    ("fabric", "message"),
    [
        ({"cables": [{"a": "n1:mlx5_7", "z": "leaf:1"}]}, "n1 has no adapter 'mlx5_7'"),
        ({"cables": [{"a": "n9:mlx5_0", "z": "leaf:1"}]}, "not 'n9:mlx5_0'"),
        ({"cables": [{"a": "n1:mlx5_0", "z": "leaf:255"}]}, "from 1 to 254"),
        ({"cables": [{"a": "n1:mlx5_0", "z": "n2:mlx5_0"}]}, "joins a switch"),
        ({"cables": [{"a": "n[1-2]:mlx5_0", "z": "leaf:1"}]}, "unequal length"),
        ({"cables": [*CABLES, {"a": "leaf0:1", "z": "spine0:9"}]}, "leaf0:1 has two cables"),
        ({"cables": [{"a": "a[1-999]:[1-99]", "z": "b[1-999]:[1-99]"}]}, "limit of 40000 cables"),
        ({"cables": "absent.yaml"}, "absent.yaml"),
        ({"faults": ["slow-cabel n1:mlx5_0"]}, "did you mean 'slow-cable'"),
        ({"faults": ["slow-cable"]}, "needs a port"),
        ({"faults": ["slow-cable leaf0:9"]}, "no cable at leaf0:9"),
        ({"faults": ["slow-cable n1:mlx5_0 101%"]}, "cannot take '101%'"),
        ({"faults": ["black-hole n1:mlx5_0 chance=nan"]}, "cannot take 'chance=nan'"),
        ({"cables": CABLES, "faults": ["slow-adapter leaf0:33"]}, "between switches"),
        ({"random_faults": {"share": 5}}, "expected a share"),
    ],
)
def test_a_mistake_in_the_fabric_is_named(site, fabric, message):
    hosts = [{key: value for key, value in entry.items() if key != "system"} for entry in FOUR]
    file = site.write("lab.yaml", {"version": 1, "hosts": hosts, "fabric": fabric})
    result = subprocess.run([LAB, "run", file, "true"], env=ENVIRONMENT, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and message in result.stderr


def test_a_rehearsal_has_the_planned_fabric_if_that_is_whole(site):
    def rehearse(cables):
        site.write("cabling.yaml", {"cables": [{"a": a, "z": z, "protocol": "ib"} for a, z in cables.items()]})
        site.write("site.json", site("check").out)
        command = [
            LAB,
            "--name",
            f"t{uuid.uuid4().hex[:10]}",
            "rehearse",
            "site.json",
            "lab.yaml",
            LAB,
            "status",
            "fabric",
        ]
        result = site.finish(site.spawn(*command))
        return {link["a"]: link["z"] for link in result.json["links"]}, "ideal switch" in result.err

    netboot_site(site, 2)
    site.edit(cabling="cabling.yaml", profiles={"p": {"expect": {"infiniband": {"count": 1}}}})
    assert rehearse({"n1:mlx5_0": "ib1:1"}) == ({"n1:mlx5_0": "ideal:1", "n2:mlx5_0": "ideal:2"}, True)
    whole = {"n1:mlx5_0": "ib1:IB1/17/2", "n2:mlx5_0": "ib2:1", "ib1:9": "ib2:sw5p1"}
    assert rehearse(whole) == ({**whole, "n1:mlx5_0": "ib1:34", "ib1:9": "ib2:9"}, False)


def shape(text):
    """The lines without their figures and names."""
    text = re.sub(r"rxe0|ib0|mlx5_\d|0x[0-9a-f]+|\d+(\.\d+)*", "N", text)
    return [re.sub(r"\s+", " ", line) for line in text.strip("\n").splitlines() if "ibv_wr*" not in line]


def test_perftest_prints_what_the_recordings_have(lab):
    def recorded(name):
        return shape(reference(f"cluster/samples/perftest/{name}.txt").read_text())

    flags = "--report_gbits -D 5 -x 3"
    assert shape(lab.write_bw(5, 6, flags=flags).out) == recorded("bw_client")
    assert shape(lab.call(6, "result s0").out) == recorded("bw_server")
    assert shape(lab.write_bw(5, 6, flags=f"{flags} -b").out) == recorded("bw_bidirectional")
    assert shape(lab.connect(5, f"ib_write_bw {address(6)}")[0].err) == recorded("no_server.stderr")
    assert shape(lab.serve(5, "ib_write_bw -d mlx5_7")[0].err) == recorded("no_device.stderr")
    for name, flag in {"gid_mismatch": "-x 1", "size_mismatch": "-s 99999"}.items():
        lab.serve(6, f"ib_write_bw {flags}")
        (result,) = lab.connect(5, f"ib_write_bw {flags} {flag} {address(6)}")
        assert (shape(result.out), shape(result.err)) == (recorded(name), recorded(f"{name}.stderr"))
    infiniband = reference("checks/ib_write_bw/hdr_8M_mb-per-s.txt").read_text()
    assert set(shape(lab.write_bw(1, 2, flags="-s 8388608").out)) <= set(shape(infiniband))


def paths(value, prefix=""):
    if isinstance(value, dict):
        return {path for key, item in value.items() for path in paths(item, f"{prefix}/{key}")}
    return {path for item in value for path in paths(item, prefix)} if isinstance(value, list) else {prefix}


def test_iperf3_prints_only_what_the_recordings_have(lab):
    good, refused = (
        json.loads(reference(f"cluster/samples/iperf3/{name}.json").read_text())
        for name in ("limited_100mbit", "refused")
    )
    assert (
        paths({"end": {"sum_received": good["end"]["sum_received"]}})
        < paths(json.loads(lab.iperf3(1, 2).out))
        < paths(good)
    )
    (result,) = lab.connect(1, f"iperf3 -J -c {address(2)}")
    report = json.loads(result.out)
    assert (result.status, paths(report), report["error"]) == (0, paths(refused), refused["error"])


def test_the_diags_print_what_the_real_ones_do_on_ibsim(make, site):
    def shapes(text):
        text = re.sub(r'"[^"]*"|generated on.*|0x[0-9a-f]+|\b[0-9a-f]{8,16}\b|\d+(\.\d+)?|[EN]DR', "N", text)
        return set(re.sub(r"\(N[KMGT]?(B?)\)", r"(N\1)", text).splitlines())

    cables = [(("n1", "mlx5_0"), ("leaf0", 1)), (("n2", "mlx5_0"), ("leaf1", 1)), (("leaf0", 3), ("leaf1", 3))]
    lab = make(FOUR[:2], cables=plan(cables)["cables"], faults=["lossy-cable leaf0:3"])
    lab.write_bw(1, 2)
    simulator = Simulator(site, Fabric(cables))
    simulator.start_manager()
    for counter in ("SymbolErrorCounter", "PortRcvErrors"):
        simulator.count(("leaf1", 3), counter, 7)
    simulator.count(("n1", "mlx5_0"), "LinkDownedCounter", 1)
    for tool in ("ibnetdiscover", "sminfo", "ibqueryerrors --skip-sl", "ibqueryerrors --counters"):
        real = site.spawn("ibsim-run", *f"/usr/sbin/{tool}".split())
        text, _ = real.communicate()
        ours = lab.call(1, f"diagnose 240 {tool}")
        assert (shapes(ours.out), ours.status) == (shapes(text), real.returncode)
    assert re.search(r"PortXmitData == 30\d{9} \(11\d\.\d{3}GB\)", ours.out)


@pytest.mark.slow
@pytest.mark.parametrize("routing", ["static", "adaptive"])
def test_the_reference_fabric_is_routed_evenly(make, site, routing):
    site.write("cables.json", plan(fat_tree(32, 511)))
    lab = make([machine(number, 8) for number in range(1, 512)], cables="cables.json", routing=routing)
    for server in range(480, 484):
        assert [rate(each) for each in lab.write_bws(1, server, range(8))] == [HEALTHY] * 8
    carried = lab.carried
    uplinks = [port for port, sent in carried.items() if sent and port.startswith("leaf0:")]
    assert (len(carried), len(uplinks)) == (2 * 12280, 32 if routing == "adaptive" else 4)
    assert sum(carried.values()) == pytest.approx(32 * 6 * BYTES, rel=0.005)
    assert len(counters(lab, 1, "--counters")) == 320 * 64 + 4088
