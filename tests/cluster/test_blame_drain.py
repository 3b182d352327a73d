"""`blame` with a site: what the ledger saw, and --drain."""

import pytest

from failed_jobs import ECC, LAYOUT, save, verdict
from harness import wait_for
from job_queue import JobQueue

pytestmark = pytest.mark.slow
BLAME = ("blame", "job", *LAYOUT)
DRAIN = (*BLAME, "--drain", "--job", "77")


def history(site, host):
    return [event["text"] for event in site("pool", "history", host).hosts[host]["history"]]


def test_a_suspect_is_drained_and_validated_at_once_and_loaded_only_when_idle(site, pool):
    lab = pool(6)
    site.edit(profiles={"p": {"expect": {"load": {"duration": "1s"}}}})
    queue = JobQueue(site)
    save(site, [f"[rank5]: {ECC}", f"[rank2]: {ECC}"])
    lab("fault", "n2", "failed-psu")
    queue.start_job("n6")
    refused = site(*DRAIN)
    assert refused.status == 2 and "give --yes" in refused.err and not queue.drained

    run = site.start(*DRAIN, "--yes")
    wait_for(lambda: "its jobs to end" in site("status", "n6").out, 90)
    assert queue.drained == {"n2", "n6"} and "blamed for job 77" in queue.reason("n6")
    assert "starting a burn-in" not in site("why", "n6").out
    (queue.directory / "jobs/n6").unlink()
    result = site.finish(run)
    tested = {host["name"]: host for host in result.json["tests"]["hosts"]}
    assert verdict(result) == "n2 n6" and "rackwake pool resume" in result.json["next"]
    assert tested["n6"]["checks"]["load"] == "pass" and tested["n6"]["state"] == "drained"
    assert [finding["code"] for finding in tested["n2"]["findings"]] == ["bmc.psu"]
    assert "load" not in tested["n2"]["checks"]
    assert any("uncorrectable ECC" in text for text in history(site, "n6"))

    seen = {host["host"]: host for host in site(*BLAME).json["ledger"]}
    assert set(seen) == {"n2", "n6"} and seen["n2"]["findings"][0]["code"] == "bmc.psu"
    assert any("blamed for job 77" in event["text"] for event in seen["n6"]["events"])
    save(site, [f"[2020-01-01 00:00:00] [rank5]: {ECC}"])
    assert site(*BLAME).json["ledger"][0]["events"] == []

    assert site("pool", "resume", "n6").status == 0 and queue.drained == {"n2"}


def test_strangers_the_programs_errors_and_a_large_share_drain_nothing(site, pool):
    pool(5)
    queue = JobQueue(site)

    def drain(lines, *flags):
        save(site, lines)
        return site(*DRAIN, "--no-test", "--yes", *flags)

    stranger = drain([f"[rank5]: {ECC}", f"[rank2]: {ECC}"])
    assert stranger.status == 2 and "n6 is no host of the site" in stranger.err
    assert verdict(drain(["[rank2]: KeyError: 1"])) == "software" and not queue.drained
    assert verdict(drain([f"[rank0]: {ECC}", f"[rank2]: {ECC}"])) == "n2 n4"
    third = drain([f"[rank8]: {ECC}"])
    assert third.status == 2 and "3 of the site's 5 hosts" in third.err and queue.drained == {"n2", "n4"}
    assert drain([f"[rank8]: {ECC}"], "--remove-failed").status == 1 and queue.drained == {"n2", "n4", "n5"}
