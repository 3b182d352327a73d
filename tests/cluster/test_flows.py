"""flows.sh as real hosts run it, with a made-up sysfs and an ib_write_bw that plays back what it is given."""

import pytest

from harness import reference
from real_hosts import RealHosts

SWITCH = "devices/pci0000:00/0000:00:0{}.0/0000:{}0:00.0"
PERFTEST = """#!/usr/bin/python3
import os, pathlib, socket, sys
words = sys.argv[1:]
if words == ["--help"]:
    sys.exit(print("      --use_cuda=<cuda device id> Use CUDA specific device for GPUDirect RDMA testing"))
with open(os.path.expanduser("~/calls"), "a") as calls:
    print(os.environ["CUDA_DEVICE_ORDER"], *words, file=calls)
port = int(words[words.index("-p") + 1])
if not words[-1].startswith("10."):
    sys.exit(socket.create_server(("", port)).accept()[0].close())
socket.create_connection((words[-1], port)).close()
out, err = (pathlib.Path("{site}", name).read_text() for name in ("stdout", "stderr"))
print(out, end="")
sys.exit(err or 0)
"""
ROW = " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n 1048576 139000 0.00 388.91 0.046\n"


def write_sysfs(site):
    """Two RoCE adapters, each under a PCIe switch with a GPU. The first adapter is beside the second GPU."""
    root = site.directory / "sys"
    for number, switch in ((0, SWITCH.format(2, 4)), (1, SWITCH.format(1, 1))):
        bus, adapter = switch[-7], f"sys/class/infiniband/mlx5_{number}"
        files = {
            "rate": "400 Gb/sec (4X NDR)",
            "state": "4: ACTIVE",
            "phys_state": "5: LinkUp",
            "link_layer": "Ethernet",
        }
        for index, (kind, start) in enumerate([("RoCE v2", "fe80:0000"), ("IB/RoCE v1", None), ("RoCE v2", None)]):
            files[f"gid_attrs/types/{index}"] = kind
            files[f"gids/{index}"] = f"{start or '0000:0000'}:0000:0000:0000:ffff:0a00:0001"
        for name, value in files.items():
            site.write(f"{adapter}/ports/1/{name}", f"{value}\n")
        for link, place in ((f"{adapter}/device", 1), (f"sys/bus/pci/drivers/nvidia/0000:{bus}2:00.0", 2)):
            site.write(f"sys/{switch}/0000:{bus}{place}:00.0/vendor", "0x0000\n")
            (site.directory / link).parent.mkdir(parents=True, exist_ok=True)
            (site.directory / link).symlink_to(f"/sys/{switch}/0000:{bus}{place}:00.0")
    return root


@pytest.fixture
def hosts(site):
    made, sysfs = RealHosts(site, 2), write_sysfs(site)
    for name in made.names:
        made.as_root(name, "mount", "--bind", sysfs, "/sys")
        made.stand_in(name, "ib_write_bw", PERFTEST.format(site=site.directory))
    site.edit(profiles={"p": {"expect": {"infiniband": {"count": 2, "roce": True}, "tests": {"traffic_class": 106}}}})
    return made


def play(site, out="", err="", *more):
    site.write("stdout", out)
    site.write("stderr", err)
    return site("test", "pairs", "--all", "--yes", *more)


def test_each_adapter_gets_its_own_gpu_and_gid(site, hosts):
    result = play(site, ROW)
    assert (result.status, result.json["grid"]["n1"]["mlx5_1"]["rate"]) == (0, 388.91)
    form = "PCI_BUS_ID -d mlx5_{} -i 1 -p {} -F --report_gbits -s 1048576 -q 2 -D 5 --use_cuda={} --use_cuda_dmabuf"
    servers = [form.format(rail, 18515 + rail, 1 - rail) + " -x 2 --tclass=106" for rail in (0, 1)]
    calls = (hosts.home("n1") / "calls").read_text().splitlines()
    assert sorted(calls) == sorted(servers + [f"{server} 10.76.1.2" for server in servers])
    assert hosts.processes("n1") == [] and list(hosts.home("n1").glob(".cache/*")) == []


def test_recorded_runs_of_perftest(site, hosts):
    def sample(name):
        return reference(f"cluster/samples/perftest/{name}.txt").read_text()

    one_rail = ("--rails", "mlx5_0", "--bandwidth", "0.01")
    for name, rate, status in (
        ("bw_client", 0.051212, 0),
        ("bw_limited_2mbit", 0.00199, 1),
        ("bw_3pct_loss", 0.0037, 1),
    ):
        result = play(site, sample(name), "", *one_rail)
        assert (result.status, result.json["median"]) == (status, pytest.approx(rate, rel=0.02))
    for name, said in (
        ("no_server", "Couldn't connect"),
        ("no_device", "IB device mlx5_0 not found"),
        ("gid_mismatch", "GID types"),
        ("size_mismatch", "Failed status 10"),
    ):
        result = play(site, "", sample(f"{name}.stderr"), *one_rail)
        assert (result.status, result.json["faults"]) == (1, []) and said in result.json["alarms"][0]


def test_a_rate_that_perftest_could_not_time_comes_from_its_iterations(site, hosts):
    result = play(site, ROW.replace("388.91", "0.000000"))
    assert (result.status, result.json["median"]) == (0, pytest.approx(139000 * 8 * 2**20 / 3 / 1e9))
