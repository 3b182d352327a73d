import pytest

from harness import DISKS, MAAS, Lab, Site, gpt_image, netboot_site

# The slow scenarios of these files start first, so that none is left to run alone at the end.
LONGEST = {
    "test_waits.py",
    "test_chaos.py",
    "test_careless_operator.py",
    "test_secrets.py",
    "test_bmc_manners.py",
}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not (item.get_closest_marker("slow") and item.path.name in LONGEST))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every skipped test, unless it is marked root")


def forbid_skip(node, report):
    """A test may skip before it asks for a recording, so the rule cannot be narrowed to the tests that read one."""
    if report.skipped and node.config.getoption("--no-skips") and not node.get_closest_marker("root"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips forbids this: {report.longrepr}"
        vars(report).pop("wasxfail", None)  # pytest counts no failure that has this


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    forbid_skip(item, (yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    forbid_skip(collector, (yield).get_result())


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.close()


@pytest.fixture
def rack(site):
    """Makes `count` simulated hosts n1, n2... and a site for them. They power on, and never network-boot.

    In place of the count it takes a list, with more lab keys for each host.
    """
    labs = []

    def make(count, installed=False, bmc=None, lab=None, **machine):
        each, count = (count, len(count)) if isinstance(count, list) else (None, count)
        netboot_site(site, count)
        for name, content in {"kernel": b"kernel", "initrd": b"initrd", "debian-12.raw": gpt_image()}.items():
            site.write(f"images/{name}", content)
        site.edit(timeouts={"boot": "1s", "bmc": "1s", "power": "1s", "settle": "1s", "login_retry": "100ms"})

        def entry(number, more):
            keys = {"name": f"n{number}", "machine": "simulated", "bmc": f"127.77.0.{number}"}
            if installed:
                system = {"address": f"10.77.1.{number}", "user": "ops", "authorized_keys": "key.pub"}
                keys.update(power="on", system=system)
            return {**keys, **machine, **more}

        entries = [entry(i, more) for i, more in enumerate(each, 1)] if each else [entry(f"[1-{count}]", {})]
        labs.append(Lab(site, entries, bmc, **(lab or {})))
        return labs[-1]

    yield make
    site.close()
    for lab in labs:
        lab.close()


@pytest.fixture
def pool(site, rack):
    """Like `rack`, with every host installed, adopted and usable."""

    def make(count, **machine):
        lab = rack(count, installed=True, **machine)
        assert set(site("adopt", "--all").states.values()) == {"usable"}
        return lab

    return make


@pytest.fixture
def maas(site, rack):
    """Like `rack`, with the MAAS stand-in to install them."""

    def make(count=1, mode="manual", timing=None, region=None, disks=DISKS, **machine):
        timing = {"post": "0.2s", "commission": "0.2s", "deploy": "0.2s", **(timing or {})}
        lab = rack(count, lab={"maas": region or {}, "timing": timing}, disks=disks, **machine)
        site.edit(
            install={"netboot": None, "maas": {**MAAS, "power": mode}},
            profiles={"p": {"root_disk": {"serial": "BOOT"}}},
            timeouts={"boot": "30s", "power": "20s", "commission": "40s", "deploy": "40s", "maas": "20s"},
        )
        return lab

    return make
