"""Known secrets are planted, every command is run, and none may show anywhere."""

import base64
import re
import tarfile

import pytest

from harness import ENVIRONMENT, PASSWORD, RACKWAKE, host_entry, plan_cables, wait_for

FACTORY, API_KEY, HOOK_PATH, HOOK_TOKEN, SHEET = "F4ctoryW0rd", "M44sS3cret", "H00kP4th", "H00kT0ken", "Sh33tW0rd"
INPUTS = {"site.yaml", "lab.yaml", "key", "factory", "sheet.csv", "secrets.yaml"}
COMMANDS = """
init -f new.yaml; check; check --user-data n1; import sheet.csv; image --kernel none; scan 127.77.0.0/29 --write; plan
up; status; why n[1-3]; discover --record recorded; validate --save saved --junit junit.xml; validate --from saved
validate --long n1 --yes; profile n1; cabling; fabric --on n1; power status; power cycle n1 --yes; locate n1; trust n1
up n1 --replaced; reprovision n2 --yes; adopt n1; pool drain n1; pool resume; pool list; pool history; pool rank
pool pick 1; pool export --format ansible; pool export --format known_hosts; watch --once --report site.html
report; repairs; repairs bundle n1; repairs bundle n3; hooks; hooks send; forget --all --yes
"""


def planted(site):
    key = (site.directory / "key").read_text().splitlines()[4]  # a line of its private half
    logins = [base64.b64encode(f"root:{word}".encode()).decode() for word in (PASSWORD, FACTORY)]
    return [PASSWORD, FACTORY, API_KEY, HOOK_PATH, HOOK_TOKEN, SHEET, key, *logins]


def contents(site):
    for path in site.directory.rglob("*"):
        if path.name.endswith(".tar.gz"):
            with tarfile.open(path) as bundle:
                yield from ((member.name, bundle.extractfile(member).read()) for member in bundle if member.isfile())
        elif path.is_file() and str(path.relative_to(site.directory)) not in INPUTS:
            yield path.name, path.read_bytes()


def leaks(site):
    return [(name, secret) for name, data in contents(site) for secret in planted(site) if secret.encode() in data]


def traced(site, *arguments):
    """Keeps what the command prints, and the arguments of every program that it starts."""
    tracer = ["strace", "--seccomp-bpf", "-f", "-qq", "-s", "100000", "-e", "trace=execve", "-A", "-o", "argv.log"]
    settings = f"ASAN_OPTIONS={ENVIRONMENT['ASAN_OPTIONS']}:detect_leaks=0"  # that needs ptrace too
    with open(site.directory / "printed.log", "a") as log:
        return site.spawn(
            "env", settings, "G_MESSAGES_DEBUG=all", *tracer, RACKWAKE, *arguments, stdout=log, stderr=log
        )


@pytest.mark.slow
def test_no_command_shows_a_secret(site, maas):
    lab = maas(3, mode="maas", password=FACTORY, cables=["leaf:Eth[1-3]"])
    lab("fault", "n3", "wrong-password")
    site.write("factory", FACTORY)
    site.write("sheet.csv", f"name,bmc,password\nn9,127.77.0.9,{SHEET}\n")
    plan_cables(site, ("n[1-3]:NIC.1", "leaf:Eth[1-3]"))
    hooks = [{"name": "down", "url": f"http://127.0.0.1:9/{HOOK_PATH}", "token": HOOK_TOKEN}]
    site.edit(
        profiles={
            "p": {"bmc": {"initial_password": {"command": "cat factory"}}, "expect": {"load": {"duration": "1s"}}}
        },
        hosts=[host_entry(i, serial=f"LAB000{i}") for i in (1, 2, 3)],
        hooks=[*hooks, {"name": "log", "command": "cat >>messages"}],
    )
    commands = [line.split() for line in re.split("[;\n]", COMMANDS.strip())]
    assert {words[0] for words in commands} == set(re.findall(r"(?m)^  (\w+) ", site.text("--help").out))
    for words in commands:
        for style in ([], ["--json"]):
            assert traced(site, *words, *style).wait() in (0, 1, 2)
    assert site("status").states == {"n1": "usable", "n2": "usable", "n3": "faulted"}
    # MAAS answers a wrong secret with the right one, and this one is sent in every request.
    site.edit(install={"maas": {"api_key": f"admin:token:{API_KEY}"}})
    assert traced(site, "reprovision", "n1", "--yes").wait() == 2
    assert '"cat", "factory"' in (site.directory / "argv.log").read_text()
    assert {"site.db", "site.html", "n1.json", "n1/redfish.json", "messages"} <= dict(contents(site)).keys()
    assert leaks(site) == []
    site.write("canary", FACTORY)
    assert leaks(site) == [("canary", FACTORY)]


def test_netboot_serves_none(site, rack):
    lab = rack(1)
    site.edit(timeouts={"boot": "3s"})
    run = traced(site, "up")
    wait_for(lambda: "On" in lab.writes("n1"))
    paths = [
        "boot.ipxe",
        *(f"hosts/{lab['n1']['ports'][0]['mac']}/{name}" for name in ("host.ipxe", "key", "kernel", "initrd", "image")),
    ]
    urls = [f"http://10.77.0.1:8680/{path}" for path in paths]
    assert (
        site.spawn(
            "curl",
            "--silent",
            "--noproxy",
            "*",
            "--fail",
            "--fail-early",
            "--remote-name-all",
            "--output-dir",
            "served",
            "--create-dirs",
            *urls,
        ).wait()
        == 0
    )
    assert run.wait() == 1
    assert "dnsmasq" in (site.directory / "argv.log").read_text()
    assert leaks(site) == []
