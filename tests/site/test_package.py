"""The Debian packages, unpacked and used away from the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import TOP

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("package")]  # one worker, so they are packed once


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    made = tmp_path_factory.mktemp("root")
    subprocess.run(["sh", "packaging/deb.sh", "build", made], cwd=TOP, check=True)
    for package in made.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, made], check=True)
    return made


def shell(root, script):
    environment = {"PATH": f"{root}/usr/bin:{os.defpath}", "MANPATH": f"{root}/usr/share/man", "LC_ALL": "C.UTF-8"}
    return subprocess.check_output(
        ["bash", "-ec", script], cwd=root, env=environment, text=True, stderr=subprocess.STDOUT
    )


def test_only_the_labs_package_pulls_in_libvirt_or_qemu(root):
    def pulled(package):
        names = shell(root, f"dpkg-deb -f {package}_*.deb Depends Recommends")
        names = " ".join(re.findall(r"[:,] ([a-z0-9.+-]+)", names.replace("rackwake", "libc6")))
        options = " ".join(
            f"--no-{kind}" for kind in ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")
        )
        return set(re.findall(r"(?m)^(libvirt|qemu)", shell(root, f"apt-cache depends --recurse {options} {names}")))

    assert (pulled("rackwake"), pulled("rackwake-lab")) == (set(), {"libvirt", "qemu"})


def test_each_command_has_a_page_with_its_options(root):
    commands = re.findall(r"(?m)^  (\w+) ", shell(root, "rackwake --help"))
    pages = {command: shell(root, f"man --warnings rackwake-{command}") for command in commands}
    assert [command for command, page in pages.items() if "--json" not in page or "troff:" in page] == []
    assert "--erase-existing" in pages["up"] and "dead-bmc" in shell(root, "man rackwake-lab")
    assert shell(root, "rackwake --version").split()[1] == shell(root, "dpkg-deb -f rackwake_*.deb Version").strip()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rep", "report repairs reprovision"),
        ("up --re", "--reboot --remove-failed --replaced"),
        ("pool r", "rank resume"),
        ("status --in f", "faulted"),
        ("why -f usr/share/rackwake/examples/demo/site.yaml v", "vm1 vm2 vm3 vm4"),
        ("why -f v", ""),
    ],
)
def test_completion(root, line, offered):
    script = f"""
        . usr/share/bash-completion/completions/rackwake
        COMP_WORDS=(rackwake {line}) COMP_CWORD={len(line.split())}
        _rackwake rackwake || true
        echo "${{COMPREPLY[@]}}"
    """
    assert sorted(shell(root, script).split()) == sorted(offered.split())


def test_the_installed_programs_rehearse_the_installed_example(root):
    script = "cp -R usr/share/rackwake/examples/h100 . && cd h100"
    script += f" && RACKWAKE_LAB=p{os.getpid()} sh ../usr/share/rackwake/examples/ci/rehearse.sh"
    assert "usable 8 gpu[1-8]" in " ".join(shell(root, script).split())
    assert "repairs its cables" in shell(root, "rackwake-demo --help")


@pytest.mark.parametrize("package", ["rackwake", "rackwake-lab"])
def test_each_package_depends_on_every_library_that_its_program_names(root, package):
    depends = re.findall(r"(?:^|, )([a-z0-9.+-]+)", shell(root, f"dpkg-deb -f {package}_*.deb Depends"))
    libraries = " ".join(name for name in depends if name.startswith("lib"))
    provided = {Path(path).name for path in shell(root, f"dpkg -L {libraries}").split()}
    needed = set(re.findall(r"NEEDED +(\S+)", shell(root, f"objdump -p usr/bin/{package}")))
    assert "libjemalloc.so.2" in needed and needed <= provided


def test_jemalloc_serves_the_program_with_its_settings(root):
    statistics = shell(root, "MALLOC_CONF=stats_print:true rackwake --version")
    assert "opt.narenas: 1\n" in statistics and "opt.tcache_max: 256\n" in statistics
    assert int(re.search(r"(?m)^total: +\d+ +(\d+)", statistics)[1]) > 100  # allocations, the libraries' too
