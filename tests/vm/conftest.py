"""Every test here passes alone and in any order. The tests of one file may share a VM, so run a file on one worker."""

import copy

import pytest

from harness import Lab, Site, netboot_site

pytest.register_assert_rewrite("guests")


class Bench:
    """A site with the real ramdisk and image, and the lab of its VMs."""

    def __init__(self, directory):
        self.site, self.lab, self.saved = Site(directory), None, None
        (directory / "images").symlink_to(self.site("image", "--kernel", "cloud").json["ramdisk"])
        netboot_site(self.site, 1)
        self.site.edit(timeouts={"boot": "6m", "write": "6m", "first_boot": "10m"})

    def start(self, *machines, **more):
        entries = [{"name": f"n{i}", "bmc": f"127.77.0.{i}", **keys} for i, keys in enumerate(machines, 1)]
        self.lab = Lab(self.site, entries, **more)
        return self.lab

    def save(self):
        self.saved = copy.deepcopy(self.site.content)
        self.site.copy_ledger("site.db", "saved.db")

    def restore(self):
        """Puts back the site file and the ledger."""
        self.site.content = {}
        self.site.edit(**copy.deepcopy(self.saved))
        self.site.copy_ledger("saved.db", "site.db")

    def close(self):
        self.site.close()
        if self.lab:
            self.lab.close()


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("vm"))
    yield made
    made.close()
