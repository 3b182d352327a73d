"""The simulated site of `make sim`: it finds exactly the injected faults, and all hosts return once repaired."""

import time

import pytest

from simulated_site import CODES, start

INTERMITTENT = {"gpu.ecc", "gpu.throttled", "kernel-log.xid"}


def pool(lab):
    return {name for name, machine in lab.machines.items() if machine["pool"] == "usable"}


def play(site, seed, quick):
    with start(site, seed) as lab:
        faults = {
            name: [CODES[fault] for fault in host["faults"]] for name, host in lab.hosts.items() if host["faults"]
        }
        assert len(faults) == 51 and {code for (code,) in faults.values()} == set(CODES.values())
        started = time.monotonic()
        result = site("up")
        took, maas = time.monotonic() - started, lab["maas"]
        assert {name: [code for code in codes if code != "peers.odd"] for name, codes in result.codes.items()} == faults
        assert {name for name, state in result.states.items() if state != "usable"} == set(faults)
        assert {result.states[name] for name in faults} == {"faulted"}
        assert pool(lab) == set(lab.hosts) - set(faults)
        assert maas["requests"] <= 20 * 511 and maas["full_listings"] == 0
        print(f"seed {seed}: {took:.1f} s, {maas['requests'] / 511:.1f} MAAS requests a host")

        lab("repair", "gpu[001-511]", "all")
        quiet = {name: codes for name, codes in faults.items() if INTERMITTENT & set(codes)}
        assert site("up", *([",".join(faults)] if quick else [])).codes == quiet
        assert site("repairs", "close", ",".join(quiet), "--did", "mended").codes == {}
        assert len(site("pool", "list").hosts) == len(pool(lab)) == 511
        assert not any(machine["tags"] for machine in lab.machines.values())
        assert {host["installs"] for host in lab.hosts.values()} == {1}


@pytest.mark.slow
@pytest.mark.long
def test_the_simulated_site(site):
    play(site, 11, quick=True)


@pytest.mark.seeds
@pytest.mark.parametrize("seed", range(1, 11))
def test_the_simulated_site_with_each_seed(site, seed):
    play(site, seed, quick=False)
