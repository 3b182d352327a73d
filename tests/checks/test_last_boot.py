"""last-boot.sh with the real journalctl, on journals that systemd-journal-remote writes from entries given here."""

import json
import os
import subprocess

import pytest

from harness import BUILD, ENVIRONMENT, UNPACKED

XID = "NVRM: Xid (PCI:0000:1b:00): 79, pid=1, name=x, GPU has fallen off the bus."
STARTED = [
    {"_TRANSPORT": "kernel", "SYSLOG_IDENTIFIER": "kernel", "MESSAGE": "Linux version 6.1.0"},
    {"_PID": 1, "_UID": 0, "UNIT": "multi-user.target", "MESSAGE": "Reached target Multi-User System."},
]
ANNOUNCED = {"_UID": 0, "MESSAGE_ID": "98268866d1d54a499c4e98921d93bc40", "MESSAGE": "System is rebooting."}
REACHED = {"_PID": 1, "_UID": 0, "UNIT": "shutdown.target", "MESSAGE": "Reached target System Shutdown."}
LOGGED_OUT = {"_PID": 900, "_UID": 1000, "USER_UNIT": "shutdown.target", "MESSAGE": "Reached target Shutdown."}


def probe(site, *boots):
    """The script's files, and their exit statuses. The last of the boots is the present one."""
    lines = []
    for number, entries in enumerate(boots, 1):
        for second, entry in enumerate(entries, 1):
            stamps = {
                "__REALTIME_TIMESTAMP": (1700000000 + 1000 * number + second) * 10**6,
                "__MONOTONIC_TIMESTAMP": second * 10**6,
                "_BOOT_ID": f"{number:032x}",
            }
            lines += [f"{key}={value}\n" for key, value in {**stamps, **entry}.items()] + ["\n"]
    site.edit(version=1, hosts=[{"name": "n1"}])
    journal = site.directory / "test.journal"
    writer = [UNPACKED / "lib/systemd/systemd-journal-remote", "-o", journal, "-"]
    subprocess.run(writer, input="".join(lines), text=True, check=True)
    site.write("bin/journalctl", f'#!/bin/sh\nexec /usr/bin/journalctl --file {journal} "$@"\n').chmod(0o755)
    site.write("bin/dmesg", "#!/bin/sh\nexit 1\n").chmod(0o755)
    environment = {**ENVIRONMENT, "PATH": f"{site.directory}/bin:{os.environ['PATH']}"}
    subprocess.run([BUILD / "tests/test_checks", "last-boot", "saved"], cwd=site.directory, env=environment, check=True)
    files = {path.name: path.read_text() for path in (site.directory / "saved").iterdir()}
    return files, json.loads(files["status.json"])


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ([ANNOUNCED, REACHED], "System is rebooting."),
        ([REACHED], "Reached target System Shutdown."),
        ([], ""),
        ([LOGGED_OUT, {**ANNOUNCED, "_UID": 1000}], ""),
    ],
)
def test_only_the_last_boots_own_shutdown_makes_its_ending_clean(site, ending, said):
    files, statuses = probe(site, [*STARTED, ANNOUNCED, REACHED], STARTED + ending, STARTED)
    assert (files["last-boot.txt"], statuses["last-boot.txt"]) == (f"shutdown={said}\n", 0)


def test_the_kernel_log_is_that_of_the_last_boot(site):
    def kernel(text):
        return {**STARTED[0], "MESSAGE": text}

    files, _ = probe(site, [*STARTED, kernel("older")], [*STARTED, kernel(XID)], [*STARTED, kernel("newer")])
    log = files["last-boot-dmesg.txt"]
    assert XID in log and "older" not in log and "newer" not in log and log.endswith("end of 2 lines\n")


def test_a_journal_of_one_boot_tells_nothing(site):
    _, statuses = probe(site, STARTED)
    assert statuses["last-boot.txt"] != 0 and statuses["last-boot-dmesg.txt"] != 0
