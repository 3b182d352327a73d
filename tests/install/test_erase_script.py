"""The ramdisk's script that erases a drive, in dash, with a file for the drive and stand-ins for the tools.

The script runs in a mount namespace whose /dev and /run are the test's own directories, so it cannot see a real disk.
The stand-in for nvme-cli replies in the layouts of the NVMe specification.
"""

import os
import subprocess

import pytest

from guests import values
from harness import TOP, wait_for

SIZE = (9 << 20) + 512
DATA = b"a tenant's data " * (SIZE // 16)
MARKS_STAY = "the drive reported success, but 32 of 32 marks are still there"
CRYPTO, BLOCK, FORMAT, FORMAT_CRYPTO = {328: 1}, {328: 2}, {256: 2}, {256: 2, 524: 4}

SANDBOX = """for node in null zero urandom; do : >dev/$node; mount --bind /dev/$node dev/$node; done
    mkdir run; mount --no-mtab --bind run /run; mount --no-mtab --rbind dev /dev; exec dash"""
IN_SANDBOX = ["unshare", "--map-root-user", "--mount", "sh", "-ec", SANDBOX]

TOOLS = {
    "blockdev": 'stat -c %s "$2"',
    "lsblk": """case $* in *DISC-MAX*) echo "$DISCARDS" ;; *) [ -e "$4" ] && echo 'SERIAL="S1" WWN=""' ;; esac""",
    "date": '[ "$1" = -u ] || echo 2000',
    "blkdiscard": 'behave discard "$2"',
    # A sanitize is still running at the first look after its command.
    "nvme": r"""case $1 in
        id-ctrl) cat identify ;;
        sanitize-log) printf "\\377\\377\\00$(head -n 1 statuses)\\001"; sed -i '1{$!d}' statuses ;;
        format) behave "format$3" "$2" ;;
        sanitize) case $3$4 in
            --sanact=1) echo exit-failure >>calls; echo 0 >statuses ;;
            --ause--sanact=?) if behave "sanitize${4#--sanact}" "$2"; then end=1; else end=3; fi
                printf '2\n%s\n' $end >statuses ;;
            *) exit 22 ;;
        esac ;;
    esac""",
    "behave": """echo "$1" >>calls; size=$(stat -c %s "$2")
        case $(cat "how/$1" 2>/dev/null) in
        pretends) ;;
        fails) echo "NVMe status: Invalid Format" >&2; exit 1 ;;
        half) dd if=/dev/zero of="$2" bs=$((size / 2)) count=1 conv=notrunc status=none ;;
        vanishes) rm "$2" ;;
        *) head -c "$size" /dev/urandom | dd of="$2" conv=notrunc bs=1M status=none ;;
        esac""",
    "sleep": "true",
}


@pytest.fixture
def erase(site):
    """Gives what the script recorded, the drive's bytes, and the commands that the drive got."""

    def run(identify=None, how=None, disk="nvme0n1", disk_id="S1", whole="yes", statuses="0\n", more=""):
        for name, text in TOOLS.items():
            site.write(f"bin/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)
        for name, way in (how or {}).items():
            site.write(f"how/{name}", way)
        site.write("identify", bytes((identify or {}).get(offset, 0) for offset in range(4096)))
        site.write("statuses", statuses)
        calls, drive = site.write("calls", ""), site.write(f"dev/{disk}", DATA)
        script = "".join((TOP / "templates/netboot" / f"ramdisk-{part}.sh").read_text() for part in ("disk", "erase"))
        script = script.replace("=direct,", "=").replace("flag=direct", "flag=noctty")  # not every filesystem has it
        script += (
            f"section() {{ :; }}\n{more}\ndisk={disk} disk_id={disk_id} whole_drive={whole} now=1000\nstart_erase\n"
        )
        environment = {"PATH": f"{site.directory}/bin:{os.environ['PATH']}", "DISCARDS": "4096"}
        subprocess.run(IN_SANDBOX, input=script, text=True, cwd=site.directory, env=environment, check=True)
        state = site.directory / "run/erase" / disk
        wait_for(lambda: "ended=" in state.read_text(), 300)
        record = values(state.read_text())
        assert [record.pop(key) for key in ("disk_id", "started", "ended")] == [disk_id, "1000", "2000"]
        return record, drive.read_bytes() if drive.exists() else None, calls.read_text().split()

    return run


@pytest.mark.parametrize(
    ("identify", "method", "call"),
    [
        ({**FORMAT_CRYPTO, 328: 3}, "sanitize-crypto", "sanitize=4"),
        ({**FORMAT_CRYPTO, **BLOCK}, "sanitize-block", "sanitize=2"),
        (FORMAT_CRYPTO, "format-crypto", "format--ses=2"),
        (FORMAT, "format", "format--ses=1"),
    ],
)
def test_the_best_method_is_the_only_one_used_and_the_drive_ends_blank(erase, identify, method, call):
    record, content, calls = erase(identify)
    assert (record, calls) == ({"method": method, "marks": "32"}, [call])
    assert b"tenant" not in content and not (content[: 4 << 20] + content[7 << 20 :]).strip(b"\0")


def test_each_method_that_fails_or_pretends_falls_to_the_next(erase):
    how = {"sanitize=4": "fails", "sanitize=2": "pretends", "format--ses=2": "fails", "format--ses=1": "half"}
    record, content, calls = erase({**FORMAT_CRYPTO, 328: 3}, {**how, "discard": "pretends"})
    assert record == {
        "sanitize-crypto": "the drive's log does not say that it succeeded",
        "sanitize-block": MARKS_STAY,
        "format-crypto": "NVMe status: Invalid Format",
        "format": "the drive reported success, but 16 of 32 marks are still there",
        "discard": MARKS_STAY,
        "method": "overwrite",
        "marks": "32",
    }
    assert (calls[:3], content == bytes(SIZE)) == (["sanitize=4", "exit-failure", "sanitize=2"], True)


@pytest.mark.parametrize("drive", [{"disk": "sda"}, {"whole": "no"}])
def test_a_sata_drive_or_one_with_a_namespace_to_keep_gets_no_nvme_command(erase, drive):
    record, content, calls = erase({**FORMAT, **CRYPTO}, **drive)
    assert (record["method"], calls, content == bytes(SIZE)) == ("overwrite", ["discard"], True)


def test_a_sanitize_from_before_the_boot_is_waited_for_and_its_failure_cleared(erase):
    record, _, calls = erase(CRYPTO, statuses="2\n2\n3\n")
    assert (record["method"], calls) == ("sanitize-crypto", ["exit-failure", "sanitize=4"])


def test_another_drive_under_the_name_is_not_touched(erase):
    record, content, calls = erase(CRYPTO, disk_id="S2")
    assert (record, content == DATA, calls) == ({"trouble": "nvme0n1 is no longer the disk S2"}, True, [])


def test_a_drive_that_drops_out_does_not_pass(erase):
    record, content, _ = erase(FORMAT, {"format--ses=1": "vanishes"})
    assert ("method" in record, content) == (False, None)
    assert record["format"] == "it cannot be verified, since the drive cannot be read"


def test_a_drive_that_drops_writes_is_never_called_verified(erase):
    record, _, calls = erase(FORMAT, more="put() { :; }")
    unmarked = "it cannot be verified, since the drive did not take the marks"
    assert (record, calls[0]) == (dict.fromkeys(["format", "discard", "overwrite"], unmarked), "format--ses=1")
