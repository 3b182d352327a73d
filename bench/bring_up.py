"""`up` through the MAAS stand-in."""

from __future__ import annotations

import json
import statistics
import time

from fleet import COSTS, RACKWAKE, Cost, Keys, fleet, show

TIMING = {"post": "6s", "commission": "8s", "deploy": "18s", "cloud_init": "3s"}
QUICK_MAAS: Keys = {"latency": "20ms"}
SLOW_MAAS: Keys = {"latency": "400ms", "workers": 4}


def bring_up(
    count: int, maas: Keys = QUICK_MAAS, requests: int = 32, hanging: bool = False
) -> tuple[Cost, list[float]]:
    """Also gives the seconds that each healthy host took to become usable."""
    with fleet(count) as site:
        installer = {"url": "http://127.0.0.1:5240/MAAS", "api_key": "admin:token:secret", "series": "jammy"}
        site.write_site(
            install={"maas": {**installer, "poll": "1s", "requests": requests}},
            limits={"installs": count, "power_on_spacing": 0},
        )
        site.start(bmc={"latency": "250ms"}, maas=maas, timing=TIMING)
        hung = [place.name for place in site.places[5::10]] if hanging else []
        if hung:
            site.ask_lab("fault", ",".join(hung), "dead-bmc")
        began = time.time()
        cost = site.measure(RACKWAKE, "up", status=int(hanging))
        with site.ledger() as ledger:
            query = "SELECT time FROM events WHERE kind = 'state' AND text = 'usable'"
            times = [moment - began for (moment,) in ledger.execute(query)]
        assert len(times) == count - len(hung)
        cost.out = f"{json.loads(site.ask_lab('status', 'maas'))['requests'] / count:.1f}"
        return cost, times


def table(title: str, runs: dict[str, tuple[Cost, list[float]]]) -> None:
    header = ["Hosts", *COSTS, "CPU a host", "Usable after (median, last)", "MAAS requests a host"]
    rows = [
        [
            name,
            *cost.cells(),
            f"{cost.cpu / len(times) * 1000:.1f} ms",
            f"{statistics.median(times):.1f} s, {max(times):.1f} s",
            cost.out,
        ]
        for name, (cost, times) in runs.items()
    ]
    show(title, header, rows)


def run() -> None:
    runs = {f"{count:,}": bring_up(count) for count in (1, 511, 3072)}
    table("up", {**runs, "3,072, a tenth of the BMCs hanging": bring_up(3072, hanging=True)})


def run_slow_maas() -> None:
    table("up, with MAAS at 0.4 s a request over four workers", {"511": bring_up(511, SLOW_MAAS, requests=5)})
