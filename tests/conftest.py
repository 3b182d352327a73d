import pytest

from harness import Lab, Site, gpt_image, netboot_site


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.close()


@pytest.fixture
def rack(site):
    """Makes `count` simulated hosts n1, n2... and a site for them. They power on, and never network-boot."""
    labs = []

    def make(count, installed=False, bmc=None, lab=None, **machine):
        netboot_site(site, count)
        for name, content in {"kernel": b"kernel", "initrd": b"initrd", "debian-12.raw": gpt_image()}.items():
            site.write(f"images/{name}", content)
        site.edit(timeouts={"boot": "1s", "bmc": "1s", "power": "1s", "settle": "1s"})
        numbers = f"[1-{count}]"
        entry = {"name": f"n{numbers}", "machine": "simulated", "bmc": f"127.77.0.{numbers}"}
        if installed:
            system = {"address": f"10.77.1.{numbers}", "user": "ops", "authorized_keys": "key.pub"}
            entry.update(power="on", system=system)
        labs.append(Lab(site, [{**entry, **machine}], bmc, **(lab or {})))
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


@pytest.fixture(scope="module")
def vm_site(tmp_path_factory):
    """A site of one host, with the real ramdisk and image. The tests of a module share it, in order."""
    site = Site(tmp_path_factory.mktemp("vm"))
    (site.directory / "images").symlink_to(site("image", "--kernel", "cloud").json["ramdisk"])
    netboot_site(site, 1)
    site.edit(timeouts={"boot": "6m", "write": "6m", "first_boot": "10m"})
    yield site
    site.close()
