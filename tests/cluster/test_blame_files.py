"""What `blame` reads, refuses and prints."""

import gzip
import os
import pickle
import re

import pytest

from failed_jobs import ECC, HOSTS, LAYOUT, STEPS, dump, dumps, entries, others, retries, save, start, timeouts, verdict

LOG = start() + STEPS + [f"[rank5]: {ECC}"] + timeouts(others(5))
LINE = LOG.index(f"[rank5]: {ECC}") + 1
TEXT = "".join(f"{line}\n" for line in LOG)
FORMS = {
    "crlf and a mark": b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "colour": "".join(f"\033[1;31m{line}\033[0m\n" for line in LOG),
    "other bytes": TEXT.encode().replace(b"loss", b"l\xf6\xff\0ss").replace(b"encountered", b"encountered \xff"),
    "dates": "".join(f"2026-07-04T10:00:00.123Z {line}\n" for line in LOG),
    "a very long line": TEXT.replace("step 101", "x" * 3_000_000),
    "json lines first": '{"lr": 1}\n' + TEXT.split("\n", 1)[1],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_log_in_any_form_gives_the_same_line(site, form):
    site.write("job.log", FORMS[form])
    site.write("copy.log", FORMS[form])
    (suspect,) = site("blame", "job.log", "copy.log", "job.log").json["suspects"]
    (evidence,) = suspect["evidence"]
    assert (suspect["host"], suspect["ranks"], evidence["file"], evidence["line"]) == ("n6", [5], "job.log", LINE)
    assert ECC in evidence["text"]


@pytest.mark.parametrize(
    "hostfile, flags, expected",
    [
        ("\ufeff# job 7\r\nn4\r\n\r\nn2\r\nn6 # last\r\n", ["--ranks-per-host", "2"], "n6"),
        ("n4\nn4\nn2\nn2\nn6\nn6\n", [], "n6"),
        ("a\nb\nc\na\nb\nc\n", ["--ranks-per-host", "2"], "c"),
        ("a slots=5\nb slots=1 max_slots=4\nc slots=8\n", [], "b"),
        ("a:4\nb:4\n", [], "b"),
        ("gpu[08-11],x\n", ["--ranks-per-host", "2"], "gpu10"),
        ("a\nb\nc\n", [], "inconclusive"),
        ("a\nb\n", ["--ranks-per-host", "2"], "inconclusive"),
    ],
)
def test_hostfiles(site, hostfile, flags, expected):
    site.write("job.log", f"[rank5]: {ECC}\n")
    site.write("hosts", hostfile)
    result = site("blame", "job.log", "--hostfile", "hosts", *flags)
    assert verdict(result) == expected
    assert ("guess" in result.json["mapping"]) == (expected != "inconclusive")


def test_the_logs_overrule_a_hostfile_in_another_order(site):
    save(site, LOG)
    site.write("hosts", "\n".join(sorted(HOSTS)))
    result = site("blame", "job", *LAYOUT)
    assert verdict(result) == "n6" and "contradict the hostfile" in result.json["mapping"]


def test_slurms_list_of_nodes_and_the_dumps_size_map_ranks(site):
    shown = ["JobId=31 JobName=train", "   JobState=FAILED", "   ReqNodeList=(null)", "   NodeList=gpu[11-16]"]
    save(site, dumps(entries(20), {5: entries(20, 0)}) | {"job.txt": shown})
    result = site("blame", "job")
    assert verdict(result) == "gpu13" and result.json["job"] == "31"


def test_a_site_file_resolves_peers_and_a_foreign_one_is_passed_over(site):
    save(site, [retries(rank, "198.51.100.6") for rank in (0, 8)])
    site.edit(version=1, hosts=[{"name": "n6", "address": "198.51.100.6"}])
    assert verdict(site("blame", "job")) == "n6"
    assert not (site.directory / "site.db").exists()
    site.write("site.yaml", "title: a blog\n")
    result = site("blame", "job")
    assert verdict(result) == "inconclusive" and "going on without the site file" in result.err
    assert site("blame", "job", "-f", "site.yaml").status == 2


def test_scripts_and_other_data_in_a_directory_accuse_nobody(site):
    line = "srun: error: Node failure on n2"
    save(site, {"a.log": STEPS, "a.py": [line], "run": ["#!/bin/sh", line], "notes.json": f'{{"a":\n"{line}"}}'})
    os.mkfifo(site.directory / "job/pipe")
    (site.directory / "job/loop").symlink_to(".")
    assert verdict(site("blame", "job")) == "healthy"
    site.write("job/more.log.gz", gzip.compress(line.encode()))
    result = site("blame", "job")
    assert verdict(result) == "inconclusive" and "compressed" in result.json["unread"][0]["why"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


LOOP = []
LOOP.append(LOOP)
BAD_DUMPS = {
    "an object": (pickle.dumps({"entries": [Trap()]}, 2), "not for plain data"),
    "an object in protocol 4": (pickle.dumps({"entries": [Trap()]}, 4), "not for plain data"),
    "an object in protocol 0": (pickle.dumps(Trap(), 0), "neither JSON nor a pickle"),
    "a cycle": (pickle.dumps({"entries": LOOP}, 2), "holds itself"),
    "deep marks": (b"\x80\x02" + b"(" * 1000, "nested too deeply"),
    "deep tuples": (b"\x80\x02N" + b"\x85" * 1000 + b".", "nested too deeply"),
    "a large memo": (b"\x80\x02Nr\xff\xff\xff\x7f.", "memo is too large"),
    "a long text": (b"\x80\x02X\xff\xff\xff\xffabc", "cut short"),
    "many values": (b"\x80\x02" + b"N" * 3_000_000, "too many values"),
    "an empty stack": (b"\x80\x02\x86.", "not there"),
    "other data": (pickle.dumps([1, 2], 2), "no dump"),
    "other entries": (pickle.dumps({"entries": [1]}, 2), "entry 0"),
    "deep json": ('{"entries":' + "[" * 100_000, "nested too deeply"),
    "cut json": ('{"entries": [{"a": "b', "cut short"),
    "nothing": ("", "empty"),
}


@pytest.mark.parametrize("case", BAD_DUMPS)
def test_a_bad_dump_is_refused_with_its_cause(site, case):
    content, cause = BAD_DUMPS[case]
    site.write("trace_0", content)
    result = site("blame", "trace_0")
    assert result.status == 2 and cause in result.err and not (site.directory / "ran").exists()


def test_a_dump_that_is_too_large_is_refused(site):
    os.truncate(site.write("trace_0", b"\x80\x02"), 1 << 30)
    assert "more than 64 MiB" in site("blame", "trace_0").err


def test_later_protocols_and_shared_values_are_read(site):
    tree = [1.5, -3, 2**70]
    for _ in range(20):
        tree = [tree] * 10
    site.write("trace_0", pickle.dumps(dump(entries(20, 0, frames=tree)) | {"more": tree, "pg_config": {}}, 5))
    assert verdict(site("blame", "trace_0")) == "healthy"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "name the job's logs"),
        (["absent"], "cannot read absent"),
        (["empty"], "no log and no dump"),
        (["noise"], "no text"),
        (["job", "--hostfile", "absent"], "absent"),
        (["job", "--hostfile", "empty"], "names no host"),
        (["job", "--hostfile", "odd"], "odd:2:"),
        (["job", "--ranks-per-host", "0"], "from 1"),
        (["job", "--no-test"], "only with --drain"),
        (["job", "--drain"], "site.yaml"),
    ],
)
def test_bad_input(site, arguments, cause):
    save(site, LOG)
    site.write("empty", "\n")
    site.write("noise", bytes(range(256)) * 9)
    site.write("odd", "n1\nn2 slots=many\n")
    result = site("blame", *arguments)
    assert result.status == 2 and cause in result.err and not result.out


def test_the_text_gives_the_verdict_the_line_and_the_next_step_and_no_control_character(site):
    site.write("slurm-88.out", TEXT.replace("encountered", "encountered \033]0;x\a\u202e"))
    out = site.text("blame", "slurm-88.out").out
    assert out.startswith("Job 88: hardware. The files point to n6.\n")
    assert f"slurm-88.out:{LINE}: [rank5]: {ECC}" in out and "`rackwake pool drain n6`" in out
    assert not re.search("[\033\a\u202e]", out)
