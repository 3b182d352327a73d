"""`validate` of 511 hosts, beside parallel shells that only run its probe."""

from __future__ import annotations

from fleet import COSTS, RACKWAKE, TOP, Cost, Fleet, fleet, show

HOSTS = 511
# The quickest that both ends have, and no file to read or write but the key.
SSH = (
    "-F none -i key -l ops -oBatchMode=yes -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
    " -oGlobalKnownHostsFile=/dev/null -oLogLevel=ERROR -oKexAlgorithms=curve25519-sha256 -caes128-gcm@openssh.com"
)


def median(site: Fleet, command: str, each_host_prints: str) -> Cost:
    costs = sorted((site.measure("sh", "-c", f"exec {command}") for _ in range(3)), key=lambda cost: cost.seconds)
    assert costs[1].out.count(each_host_prints) == HOSTS
    return costs[1]


def run() -> None:
    with fleet(HOSTS) as site:
        site.write_site()
        site.start(installed=True)
        site.measure(RACKWAKE, "adopt", "--all")
        parts = [TOP / "templates/probe/sections.sh", *sorted((TOP / "templates/probe").glob("probe*.sh"))]
        (site.directory / "probe").write_text("boundary=B\n" + "".join(part.read_text() for part in parts))
        hosts = ",".join(place.address("10") for place in site.places)
        runs = {"rackwake": median(site, f"{RACKWAKE} validate --json", '"nvlink": "pass"')}
        for width in (16, 64):
            pdsh = f"pdsh -R exec -f {width} -w {hosts} sh -c 'exec ssh {SSH} %h sh -s <probe'"
            runs[f"pdsh, {width} wide"] = median(site, pdsh, "B begin nvlink.txt")
        runs["clush, 64 wide"] = median(site, f"clush -f 64 -w {hosts} -o '{SSH}' sh -s <probe", "B begin nvlink.txt")
    show("validate", ["Client", *COSTS], [[name, *cost.cells()] for name, cost in runs.items()])
