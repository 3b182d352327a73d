"""Sends the scripts of flows.sh and fabric.sh to simulated machines with plain ssh, and no rackwake."""

import json
import re
import subprocess
from collections import namedtuple

from harness import TOP, Lab, netboot_site

Section = namedtuple("Section", "out status err")
FUNCTIONS = (TOP / "templates/probe/flows.sh").read_text()
SSH = ["ssh", "-F", "/dev/null", "-i", "key", "-l", "ops", "-o", "StrictHostKeyChecking=no", "-o", "BatchMode=yes"]
SSH += ["-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR", "-o", "KexAlgorithms=curve25519-sha256"]
FLAGS = "-F --report_gbits -s 1048576 -q 2 -D 5"


def address(number):
    return f"10.77.{1 + (number - 1) // 250}.{(number - 1) % 250 + 1}"


def machine(number, rails=2, **platform):
    """The lab's entry for a host that runs a system, with a GPU for each rail."""
    return {
        "name": f"n{number}",
        "machine": "simulated",
        "bmc": f"127.77.{(number - 1) // 250}.{(number - 1) % 250 + 1}",
        "power": "on",
        "system": {"address": address(number), "user": "ops", "authorized_keys": "key.pub"},
        "pcie": [{"id": "10de:2330", "count": rails}],
        "platform": {"infiniband": {"count": rails}, **platform},
    }


def rate(section):
    """The average of perftest's one row, or what iperf3 received; in Gb/s."""
    assert section.status == 0, section
    if section.out.startswith("{"):
        return json.loads(section.out)["end"]["sum_received"]["bits_per_second"] / 1e9
    (average,) = re.findall(r"^ \d+ +\d+ +[\d.]+ +([\d.]+)\s", section.out, re.MULTILINE)
    return float(average)


class FlowLab(Lab):
    """Hosts go by their numbers."""

    def __init__(self, site, machines, flow="20ms", **fabric):
        if not (site.directory / "key").exists():
            netboot_site(site, min(len(machines), 250))
        super().__init__(site, machines, timing={"flow": flow}, fabric=fabric)

    def send(self, host, *lines):
        """Starts a script, whose sections `receive` gives."""
        script = self.site.write(
            f"script{len(self.site.started)}", "boundary=B0\n" + FUNCTIONS + "\n".join(lines) + "\n"
        )
        with open(script) as source:
            return self.site.spawn(*SSH, address(host), "sh", stdin=source, stderr=subprocess.STDOUT)

    def receive(self, process):
        text, _ = process.communicate(timeout=600)
        assert process.returncode == 0, text
        sections = {}
        for part in text.split("\nB0 begin ")[1:]:
            name, _, rest = part.partition("\n")
            out, _, end = rest.partition("\nB0 end ")
            status, _, err = end.partition("\n")
            sections[name] = Section(out, int(status), err)
        return sections

    def run(self, host, *lines):
        return self.receive(self.send(host, *lines))

    def call(self, host, function):
        return self.run(host, f"section only {function}")["only"]

    def serve(self, host, *commands):
        """Each command gets the next TCP port from 18515."""
        lines = [f"launch s{i} 900 {command} -p {18515 + i}" for i, command in enumerate(commands)]
        lines += [f"section s{i} listening s{i} {18515 + i}" for i in range(len(commands))]
        return list(self.run(host, "stop_flows", *lines).values())

    def connect(self, host, *commands, seconds=35):
        lines = [f"launch c{i} {seconds} {command} -p {18515 + i}" for i, command in enumerate(commands)]
        return list(self.run(host, *lines, *[f"section c{i} result c{i}" for i in range(len(commands))]).values())

    def write_bws(self, client, server, rails, flags=FLAGS):
        """At once, and one for each rail, which may be listed several times."""
        commands = [f"ib_write_bw -d mlx5_{rail} {flags}" for rail in rails]
        assert set(self.serve(server, *commands)) == {("listening\n", 0, "")}
        return self.connect(client, *[f"{command} {address(server)}" for command in commands])

    def write_bw(self, client, server, rail=0, flags=FLAGS):
        return self.write_bws(client, server, [rail], flags)[0]

    def in_turn(self, client, server, count, rail=0):
        """So many flows, each alone."""
        command = f"ib_write_bw -d mlx5_{rail} {FLAGS}"
        self.serve(server, *[command] * count)
        lines = [f"launch c 35 {command} -p {18515 + i} {address(server)}\nsection c{i} result c" for i in range(count)]
        return list(self.run(client, *lines).values())

    def iperf3(self, client, server):
        self.serve(server, "iperf3 -s -1")
        return self.connect(client, f"iperf3 -c {address(server)} -J -t 5 -P 4")[0]

    @property
    def carried(self):
        """The bytes that have left each port."""
        links = self["fabric"]["links"]
        return {link["a"]: link["a_to_z"] for link in links} | {link["z"]: link["z_to_a"] for link in links}
