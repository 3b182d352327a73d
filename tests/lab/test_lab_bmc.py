"""The lab's BMCs, by raw HTTPS: serving a recording, and an iDRAC's rules for jobs."""

import base64
import gzip
import json
import subprocess

import pytest

from harness import LAB, PASSWORD, wait_for

ROOT = "/redfish/v1"
BASIC = {"Authorization": "Basic " + base64.b64encode(f"root:{PASSWORD}".encode()).decode()}
PROXY = """
import http.client, json, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[1])
for line in sys.stdin:
    connection = http.client.HTTPSConnection("127.77.0.1", context=context)
    connection.request(*json.loads(line))
    reply = connection.getresponse()
    print(json.dumps([reply.status, dict(reply.headers), json.loads(reply.read() or "null")]), flush=True)
"""


class Bmc:
    """The BMC of n1. After a request, `headers` and `body` are the reply's."""

    def __init__(self, site, lab):
        self.lab = lab
        self.proxy = site.spawn("/usr/bin/python3", "-c", PROXY, lab.directory / "bmc.pem", stdin=subprocess.PIPE)

    def __call__(self, method, path, body=None, headers=BASIC):
        text = None if body is None else json.dumps(body)
        print(json.dumps([method, path, text, headers]), file=self.proxy.stdin, flush=True)
        status, self.headers, self.body = json.loads(self.proxy.stdout.readline())
        return status

    def __getitem__(self, path):
        assert self("GET", path) == 200, self.body
        return self.body

    @property
    def message_id(self):
        return self.body["error"]["@Message.ExtendedInfo"][0]["MessageId"].split(".")[-1]


def link(path):
    return {"@odata.id": ROOT + path}


MEMBER = {"Id": "A", "Wide": 2**64 - 1, "Text": f"of {2**64}"}
RECORDING = {
    ROOT: {"Links": {"Sessions": link("/Logins/")}, "ProtocolFeaturesSupported": {"ExpandQuery": {"NoLinks": True}}},
    f"{ROOT}/Systems": {"Members": [link("/systems/a/"), link("/Systems/Gone")]},
    f"{ROOT}/Systems?$skip=2": {"Members": []},
    f"{ROOT}/Systems/A": MEMBER,
    f"{ROOT}/Broken": {"error": {"code": "Base.1.8.InternalError"}},
}


def test_a_recording_is_served_behind_a_login(site, rack):
    site.write("tree.json.gz", gzip.compress(json.dumps(RECORDING).encode()))
    bmc = Bmc(site, rack(1, recording="tree.json.gz"))
    assert [bmc("GET", ROOT + path, headers={}) for path in ("/", "/Systems")] == [200, 401]
    assert bmc[f"{ROOT}/systems/a/"] == MEMBER
    assert bmc[f"{ROOT}/Systems?$skip=2"] == {"Members": []}
    assert bmc[f"{ROOT}/Systems?$expand=."]["Members"] == [MEMBER, link("/Systems/Gone")]
    assert [bmc("GET", ROOT + path) for path in ("/Systems?$expand=*", "/Systems/Gone", "/Broken")] == [400, 404, 500]
    assert bmc("PATCH", f"{ROOT}/Systems/A", {"Id": "B"}) == 405

    assert bmc("POST", f"{ROOT}/Logins/", {"UserName": "root", "Password": PASSWORD}, {}) == 201
    session, token = bmc.headers["Location"], {"X-Auth-Token": bmc.headers["X-Auth-Token"]}
    assert [bmc(method, session, headers=token) for method in ("GET", "DELETE", "GET")] == [200, 204, 401]
    status = bmc.lab["n1"]
    assert (status["requests"], status["connections"], status["sessions"]) == (13, 13, 0)


@pytest.mark.parametrize(("content", "message"), [("{", "it is not JSON"), ("[]", "expected an object of paths")])
def test_a_bad_recording_is_named(site, content, message):
    site.write("tree.json", content)
    site.write("lab.yaml", {"version": 1, "hosts": [{"name": "n1", "bmc": "127.77.0.1", "recording": "tree.json"}]})
    result = site.finish(site.spawn(LAB, "run", "lab.yaml", "true"))
    assert result.status == 2 and f"tree.json: {message}" in result.err


SYSTEM = f"{ROOT}/Systems/System.Embedded.1"
SETTINGS = f"{SYSTEM}/Bios/Settings"
JOBS = f"{ROOT}/Managers/iDRAC.Embedded.1/Oem/Dell/Jobs"
ON_RESET = {"@Redfish.SettingsApplyTime": {"ApplyTime": "OnReset"}}
NUM_LOCK = {"Attributes": {"NumLock": "Off"}}
PXE_ONCE = {"Boot": {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}}


def reset(bmc, *kinds):
    for kind in kinds:
        assert bmc("POST", f"{SYSTEM}/Actions/ComputerSystem.Reset", {"ResetType": kind}) == 204


def scheduled_job(bmc):
    """The job that the last request made, once it is ready to run."""
    job = f"{JOBS}/{bmc.headers['Location'].split('/')[-1]}"
    wait_for(lambda: bmc[job]["JobState"] == "Scheduled")
    return job


def test_an_idrac_holds_pending_values_for_one_job(site, rack):
    bmc = Bmc(site, rack(1, vendor="idrac9"))
    assert bmc("PATCH", SETTINGS, NUM_LOCK) == 200
    reset(bmc, "On")
    assert bmc[f"{SYSTEM}/Bios"]["Attributes"]["NumLock"] == "On"

    assert bmc("POST", JOBS, {"TargetSettingsURI": SETTINGS}) == 200
    job = scheduled_job(bmc)
    assert (bmc("PATCH", SETTINGS, NUM_LOCK), bmc.message_id) == (400, "SYS011")
    assert (bmc("POST", JOBS, {"TargetSettingsURI": SETTINGS}), bmc.message_id) == (400, "SYS011")
    assert bmc("DELETE", job) == 200
    assert (bmc[SETTINGS]["Attributes"], bmc[JOBS]["Members"]) == ({}, [])

    assert bmc("PATCH", SYSTEM, {"Boot": {"BootSourceOverrideMode": "UEFI"}}) == 204
    assert [job["state"] for job in bmc.lab["n1"]["jobs"]] == ["Deleted", "Scheduled"]


def test_a_job_opens_the_network_within_one_boot(site, rack):
    bmc = Bmc(site, rack(1, vendor="idrac9", lab={"timing": {"job": "200ms"}}))
    assert bmc("PATCH", SYSTEM, PXE_ONCE) == 204
    reset(bmc, "On", "ForceOff")
    assert bmc.lab["n1"]["netboots"] == 0

    interface = {"PxeDev1Interface": "NIC.Integrated.1-1-1"}
    assert (bmc("PATCH", SETTINGS, {"Attributes": interface}), bmc.message_id) == (400, "PropertyNotWritable")
    assert bmc("PATCH", SETTINGS, {"Attributes": {**interface, "PxeDev1EnDis": "Enabled"}, **ON_RESET}) == 202
    job = scheduled_job(bmc)
    assert bmc("PATCH", SYSTEM, PXE_ONCE) == 204
    reset(bmc, "On")
    wait_for(lambda: bmc[job]["JobState"] == "Completed")
    status = bmc.lab["n1"]
    assert (status["boots"], status["netboots"], status["pending_bios"]) == (2, 1, {})


def test_cutting_the_power_fails_a_running_job(site, rack):
    bmc = Bmc(site, rack(1, vendor="idrac9", lab={"timing": {"job": "1h"}}))
    assert bmc("PATCH", SETTINGS, {**NUM_LOCK, **ON_RESET}) == 202
    job = scheduled_job(bmc)
    reset(bmc, "On")
    assert (bmc[job]["JobState"], bmc[f"{SYSTEM}/Bios"]["Attributes"]["NumLock"]) == ("Running", "Off")
    reset(bmc, "ForceOff")
    assert (bmc[job]["JobState"], bmc[f"{SYSTEM}/Bios"]["Attributes"]["NumLock"]) == ("Failed", "On")
    assert bmc[SETTINGS]["Attributes"] == {}
