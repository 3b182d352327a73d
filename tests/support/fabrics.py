"""InfiniBand fabrics for the tests: as ibnetdiscover's text, which ibsim also reads, and run in ibsim."""

import copy
import os
import re
import subprocess
import zlib

from harness import RACKWAKE, TOP, wait_for

RATE = "4xEDR"
FACTORY = {"S": "Quantum Mellanox Technologies", "H": "MT4129 ConnectX7   Mellanox Technologies"}


def fat_tree(half, hosts):
    """Three tiers in four pods, of switches with twice `half` ports. Each host has eight rails."""
    cables = []
    for host in range(hosts):
        cables += [
            ((f"n{host + 1}", f"mlx5_{rail}"), (f"leaf{host // half * 8 + rail}", host % half + 1)) for rail in range(8)
        ]
    for number in range(4 * half):
        pod, place = divmod(number, half)
        for up in range(half):
            cables.append(((f"leaf{number}", half + up + 1), (f"spine{pod * half + up}", place + 1)))
            cables.append(((f"spine{number}", half + up + 1), (f"core{2 * up + place % 2}", number // 2 + 1)))
    return cables


def two_tiers(hosts=4, rails=2):
    """A leaf for each rail, with two cables to each of two spines."""
    cables = [((f"n{h}", f"mlx5_{r}"), (f"leaf{r + 1}", h)) for h in range(1, hosts + 1) for r in range(rails)]
    return cables + [
        ((f"leaf{r + 1}", 33 + up), (f"spine{up // 2 + 1}", 2 * r + up % 2 + 1))
        for r in range(rails)
        for up in range(4)
    ]


def faulty(result):
    """Each fault's code, with its link's ends or else its subject."""
    return sorted(
        (
            fault["code"].removeprefix("fabric."),
            " ".join(sorted(f"{end['device']}:{end['port']}" for end in fault.get("ends", []))) or fault["subject"],
        )
        for fault in result.json.get("fabric", result.json)["faults"]
    )


def text(end):
    return f"{end[0]}:{end[1]}"


def plan(cables):
    return {"cables": [{"a": text(a), "z": text(z), "protocol": "ib"} for a, z in cables]}


class Fabric:
    """An end is (switch, number) or (host, adapter). `links` maps a pair of ends to its rate."""

    def __init__(self, cables, guids=None, described=False):
        self.links = dict.fromkeys(cables, RATE)
        self.guids, self.described = guids or {}, described

    def node(self, end):
        """Its id, and the port's number."""
        if isinstance(end[1], int):
            return f"S-{0x2C9 << 40 | zlib.crc32(end[0].encode()) << 8:016x}", end[1]
        return f"H-{self.guids.get(end, 0x2CA << 40 | zlib.crc32(text(end).encode()) << 8):016x}", 1

    def description(self, end):
        kind = self.node(end)[0][0]
        if kind == "S" and self.described == "with switches":
            return f"MF0;{end[0]}:MQM9700/U1"
        return f"{end[0]} {end[1]}" if kind == "H" and self.described else FACTORY[kind]

    def text(self, lid=1):
        nodes = {}
        for cable, rate in self.links.items():
            for near, far in (cable, cable[::-1]):
                (name, port), (peer, peer_port) = self.node(near), self.node(far)
                key, kind, tail = (
                    ("switch", "Switch\t66", f" base port 0 lid {lid} lmc 0") if name[0] == "S" else ("ca", "Ca\t1", "")
                )
                head = f'{key}guid=0x{name[2:]}\n{kind} "{name}"\t\t# "{self.description(near)}"{tail}'
                nodes.setdefault(name, [head]).append(
                    f'[{port}]\t"{peer}"[{peer_port}]\t\t# "{self.description(far)}" lid {lid} {rate}'
                )
        return "".join("\n".join(lines) + "\n\n" for lines in nodes.values())

    def errors(self, counters):
        """As ibqueryerrors prints them, from {end: {counter: value}}."""
        rows = [
            f"   GUID 0x{self.node(end)[0][2:].lstrip('0')} port {self.node(end)[1]}: "
            + " ".join(f"[{k} == {v}]" for k, v in values.items())
            for end, values in counters.items()
        ]
        return "\n".join(rows) + "\n\n## Summary: 8 nodes checked\n"


class Tools:
    """Stand-ins for ibnetdiscover, sminfo and ibqueryerrors, which show the fabric without the ports that are `off`."""

    def __init__(self, site, fabric, origin=("n1", "mlx5_0"), manager=("n2", "mlx5_0")):
        self.site, self.fabric, self.off = site, fabric, set()
        self.guid = fabric.node(origin)[0][2:]
        for tool in ("ibnetdiscover", "sminfo", "ibqueryerrors"):
            site.write(f"bin/{tool}", f"#!/bin/sh\nexec cat {site.directory}/{tool}.out\n").chmod(0o755)
        site.write("sminfo.out", f"sminfo: sm lid 1 sm guid 0x{fabric.node(manager)[0][2:]}, state 3 SMINFO_MASTER\n")
        site.prefix = [*site.prefix, "env", f"PATH={site.directory}/bin:{os.environ['PATH']}"]
        self.count({})
        self.show()

    def count(self, counters):
        self.site.write("ibqueryerrors.out", self.fabric.errors(counters))

    def set(self, end, off):
        (self.off.add if off else self.off.discard)(end)
        self.show()

    def show(self):
        lit = copy.copy(self.fabric)
        lit.links = {cable: rate for cable, rate in self.fabric.links.items() if not self.off & set(cable)}
        self.site.write("ibnetdiscover.out", f"# Initiated from node {self.guid} port {self.guid}\n" + lit.text())


class Simulator:
    """ibsim and the real tools, inside the site's lab, whose network namespace holds the simulator's sockets."""

    def __init__(self, site, fabric):
        self.site, self.fabric, self.asked = site, fabric, 0
        self.log = site.write("ibsim.log", "")
        for tool in ("ibnetdiscover", "sminfo", "ibqueryerrors", "ibportstate"):
            site.write(f"bin/{tool}", f'#!/bin/sh\nexec ibsim-run /usr/sbin/{tool} "$@"\n').chmod(0o755)
        with open(self.log, "w") as log:
            arguments = ["-s", "-N", 5000, "-S", 400, "-P", 40000, site.write("net", fabric.text(lid=0))]
            self.process = site.spawn("ibsim", *arguments, stdin=subprocess.PIPE, stdout=log, stderr=log)
        wait_for(lambda: "simulator ready" in self.log.read_text(), 60)

    def start_manager(self):
        places = [f"{name}={self.site.directory}" for name in ("OSM_TMP_DIR", "OSM_CACHE_DIR")]
        log = self.site.write("opensm.log", "")
        command = ["ibsim-run", TOP / "build/unpacked/usr/sbin/opensm", "-F", "/dev/null", "-s", 0, "-d", 2, "-f", log]
        self.manager = self.site.spawn("env", *places, *command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: "SUBNET UP" in log.read_text(errors="replace"), 300)

    def count(self, end, counter, value):
        node, port = self.fabric.node(end)
        print(f'PerformanceSet "{node}"[{port}] PortCounters.{counter}={value}', file=self.process.stdin, flush=True)
        self.asked += 1
        wait_for(lambda: self.log.read_text().count("has been set") == self.asked)

    def replug(self, end):
        """ibsim leaves a port that has been enabled at Polling, until its cable is plugged in again."""
        node, port = self.fabric.node(end)
        print(f'Unlink "{node}"[{port}]\nReLink "{node}"[{port}]', file=self.process.stdin, flush=True)

    def port_state(self, end):
        node, port = self.fabric.node(end)
        asking = self.site.spawn("bin/ibportstate", "-G", f"0x{node[2:]}", port, "query")
        return re.search(r"^PhysLinkState:\.*(\w+)", asking.communicate()[0], re.M)[1]

    def start(self, *arguments):
        path = f"PATH={self.site.directory}/bin:{os.environ['PATH']}"
        return self.site.spawn("env", path, RACKWAKE, *arguments, "--json")

    def __call__(self, *arguments):
        return self.site.finish(self.start(*arguments))

    def check(self, *arguments):
        return self("fabric", *arguments)
