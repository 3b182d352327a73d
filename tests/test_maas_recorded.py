"""Replays what real MAAS 3.4 was asked against the stand-in, and compares status codes and body shapes.

Ids differ, so they are translated as they appear. So are addresses and MACs, into the lab's own.
"""

import json
import re

import pytest

from harness import PASSWORD, Lab, MaasUser, reference, wait_for

# In order. A name is a moment at which the recorded machine booted and did its work.
SCRIPT = [
    *range(2, 18), *range(19, 28), 29, 30, 31, 37, 38, 39, 40, *range(42, 65), 67, 68, 69, 71, 72, 75, 76, 71,
    "node1", 77, 78, 79, *range(81, 89), 90, 91, "unlink-static", 92, 93, 94, *range(97, 103),
    "node1", 103, "unlink-auto", 104, 105, 106, *range(108, 118), 120, 121, *range(123, 129), 131, 132,
    "node1", 134, 135, *range(137, 152), "unlock", 154, "released", 155,
    "node2-fails", 166, 167, 168, 172, "node2", 178, "node2-fails", 181, 182, 183, 184, 188, 189,
]  # fmt: skip
OAUTH = {
    5: {"oauth": {"consumer_key": "unknown"}},
    6: {"oauth": {"token": "unknown"}},
    7: {"oauth": {"signature": "%26wrong"}},
    8: {"oauth": {"signature": "&secret", "nonce": "used"}},
    9: {"oauth": {"nonce": "used"}},
    10: {"age": 290},
    11: {"age": 310},
    12: {"age": -3600},
    13: {"oauth": {"nonce": None}},
}
USERS = {None: "admin", "anonymous": None, "viewer": "viewer", "otheradmin": "other"}
DISKS = [{"size": "3.84TB"}, {"size": "3.84TB"}, {"size": "480GB"}]


def differences(real, ours, where="body"):
    """null fits anything; lists are compared by their first items."""
    if real is None or ours is None:
        return []
    if type(real) is not type(ours):
        return [f"{where}: {type(real).__name__} against {type(ours).__name__}"]
    if isinstance(real, list):
        return differences(real[0], ours[0], where + "[0]") if real and ours else []
    if not isinstance(real, dict):
        return []
    found = [f"{where}: keys {sorted(set(real) ^ set(ours))}"] if set(real) != set(ours) else []
    return found + [line for key in real if key in ours for line in differences(real[key], ours[key], f"{where}.{key}")]


class Replay:
    def __init__(self, site):
        self.exchanges = {int(path.name[:3]): path for path in reference("maas/exchanges").iterdir()}
        machines = {"name": "node[1-2]", "machine": "simulated", "bmc": "127.77.0.[1-2]", "cables": ["none", "none"]}
        self.lab = Lab(
            site,
            [{**machines, "disks": DISKS, "faults": ["stuck-in-post"]}],
            maas={"subnets": ["10.77.0.0/24", "10.77.1.0/24"]},
        )
        self.site, self.user = site, MaasUser(site)
        self.system_ids = {}
        self.ids = {kind: {} for kind in ("blockdevices", "interfaces", "links")}

    def translate(self, text):
        text = re.sub(r"00:00:5(e|E):00:53:(\d)(\d)", lambda m: f"52:54:00:00:0{m[2]}:0{int(m[3]) + 1}", text)
        text = re.sub(r"192\.0\.2\.10(\d)\b", r"127.77.0.\1", text)
        text = text.replace("192.0.2.", "10.77.0.").replace("198.51.100.", "10.77.1.").replace("203.0.113.", "10.77.2.")
        for old, new in {"made-up-bmc-pass": PASSWORD, "bmcuser": "root", **self.system_ids}.items():
            text = text.replace(old, new)
        return re.sub(r"(blockdevices|interfaces)/(\d+)", lambda m: f"{m[1]}/{self.ids[m[1]].get(m[2], m[2])}", text)

    def learn(self, real, ours):
        if not isinstance(real, dict) or not isinstance(ours, dict):
            return
        if "hostname" in real and "system_id" in real and "system_id" in ours:
            self.system_ids[real["system_id"]] = ours["system_id"]
        for kind, key in (("blockdevices", "blockdevice_set"), ("interfaces", "interface_set"), ("links", "links")):
            pairs = (sorted(body.get(key, []), key=lambda item: item["id"]) for body in (real, ours))
            for theirs, mine in zip(*pairs, strict=False):
                self.ids[kind][str(theirs["id"])] = mine["id"]
                self.learn(theirs, mine)

    def send(self, number):
        exchange = json.loads(self.exchanges[number].read_text())
        request, real = json.loads(self.translate(json.dumps(exchange["request"]))), exchange["response"]
        form = request["form"]
        subnets = {"5": 1, "6": 2}
        for field, known in {
            "root_device": self.ids["blockdevices"],
            "id": self.ids["links"],
            "subnet": subnets,
            "vlan": subnets,
        }.items():
            if field in form:
                form[field] = known.get(str(form[field]), form[field])
        if number == 44:
            request["path"] = request["path"].replace("52:54:00:00:01:01", "52-54-00-00-01-01")
        ours = self.user.send(**{**request, "user": USERS[request.get("user")], **OAUTH.get(number, {})})
        self.learn(real["body"], ours["body"])
        found = [f"status {real['status']} against {ours['status']}"] if real["status"] != ours["status"] else []
        if (
            isinstance(real["body"], dict)
            and "status_name" in real["body"]
            and "hostname" in real["body"]
            and number != 38
            and not found
        ):
            found += [f"{key} differs" for key in ("status", "locked") if real["body"][key] != ours["body"].get(key)]
        if isinstance(real["body"], list) and number != 15:
            found += ["length differs"] * (len(real["body"]) != len(ours["body"]))
        # An anonymous create is answered with a short object; the client never sends one.
        found += differences(real["body"], ours["body"]) if number != 38 else []
        return [f"{self.exchanges[number].name}: {line}" for line in found]

    def read(self, name):
        return self.user("GET", f"machines/{self.lab.machines[name]['system_id']}/")

    def boot(self, name, fails):
        wait_for(lambda: self.lab["maas"]["power_actions"] == 0)
        before = self.lab.machines[name]["status"]
        self.lab("repair", name, "all")
        if fails:
            self.lab("fault", name, "fails-commissioning" if before == "Commissioning" else "fails-deployment")
        tool = [
            "redfishtool",
            "-r",
            f"127.77.0.{name[-1]}",
            "-u",
            "root",
            "-p",
            PASSWORD,
            "-S",
            "Always",
            "Systems",
            "-1",
        ]
        for command in (
            ["setBootOverride", "Once", "Pxe"],
            ["reset", "On" if self.lab[name]["power"] == "off" else "ForceRestart"],
        ):
            assert self.site.finish(self.site.spawn(*tool, *command)).status == 0
        wait_for(lambda: self.lab.machines[name]["status"] != before)
        self.lab("fault", name, "stuck-in-post")

    def unrecorded(self, moment):
        """Does what happened between two exchanges."""
        machine = self.read("node1")
        port = f"nodes/{machine['system_id']}/interfaces/{machine['boot_interface']['id']}/"
        if moment == "released":
            wait_for(lambda: self.lab.machines["node1"]["status"] == "Ready")
        elif moment == "unlock":
            self.user("POST", f"machines/{machine['system_id']}/?op=unlock")
        elif "link" in moment:
            for link in machine["boot_interface"]["links"]:
                if moment == f"unlink-{link['mode']}":
                    self.user("POST", port + "?op=unlink_subnet", id=link["id"])
        else:
            self.boot(moment[:5], fails=moment.endswith("fails"))


@pytest.mark.slow
def test_the_stand_in_answers_as_real_maas_did(site):
    replay = Replay(site)
    found = []
    try:
        for entry in SCRIPT:
            if entry == 146:
                replay.user("POST", "resourcepools/", name="production")
            found += replay.send(entry) if isinstance(entry, int) else replay.unrecorded(entry) or []
    finally:
        site.close()
        replay.lab.close()
        print("\n".join(found))
    assert found == []
