"""UFM for the tests: its events in each form, and a stand-in for its REST API.

Both are written from NVIDIA's manuals, its SDK and its table of messages. No real UFM has been recorded.
"""

import base64
import json
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

USER, PASSWORD, TOKEN = "admin", "ufm-Pa55-word", "Tok3nOfUfm0123456789"
SITE = "default(7) / NA / NA / NA"
COUNTER = "counter rate threshold exceeded. Threshold is 5, received value is 900."
OF_PORTS = {
    110: f"Symbol-Error {COUNTER}",
    111: f"Link-Error-Recovery {COUNTER}",
    112: "Link-Downed counter delta threshold exceeded. Threshold is 0, calculated delta is {delta}.",
    113: f"PortRcvErrors {COUNTER}",
    114: f"PortRcvRemotePhysicalErrors {COUNTER}",
    115: f"PortRcvSwitchRelayErrors {COUNTER}",
    116: f"PortXmitDiscards {COUNTER}",
    119: f"LocalLinkIntegrityErrors {COUNTER}",
    120: f"ExcessiveBufferOverrunErrors {COUNTER}",
    122: "Congested Bandwidth (in percents) threshold exceeded. Threshold is 10, received value is 40.",
    123: "Port Normalized Transmit BW counter threshold exceeded. Threshold is 95, received value is 99.",
    130: "Found a 4x link that operates in 2x width mode.",
    336: "Port {id} action {action} succeeded",
    337: "Port {id} action {action} failed",
    701: "Found a NDR link that operates in HDR speed mode.",
    702: "Peer Port {peer} is considered by SM as unhealthy due to {why}.",
    915: "[None]:Effective BER Error on Port (1.0e-06)  exceeded critical threshold (1.0e-08)",
    916: "[None]:Effective BER Warning  on Port (1.0e-09)  exceeded warning  threshold (1.0e-10)",
    917: "[None]:Symbol BER Error on Port (1.0e-10)  exceeded critical threshold (1.0e-14)",
    918: "[None]:Symbol BER Warning  on Port (2.0e-15)  exceeded warning  threshold (1.0e-15)",
    919: "Cable temperature is high: 81",
    920: "Cable temperature is low: -6",
}
HOT = "Module Temperature threshold was exceeded. Threshold is 60, received value is 77."
OF_DEVICES = {
    331: "Site configuration changes: {guid} ({name}) node is Down",
    332: "Site configuration changes: {guid} ({name}) node is Up",
    907: "Site configuration changes: {guid} ({name}) Switch is Down",
    908: "Site configuration changes: {guid} ({name}) Switch is Up",
    1312: "Switch was rebooted: NODE_GUID = 0x{guid}.",
    392: HOT,
    911: HOT,
    912: HOT,
    394: "Module PS 2 on {name}(192.0.2.9) status is fatal",
    602: "Server ufm1 failed, server ufm2 took ownership",
    603: "Due to high CPU utilization detected, Fabric Topology events will be suppressed",
}


def is_switch(end):
    return isinstance(end[1], int)


class Events:
    """What UFM would say of a fabrics.Fabric. Each call adds events `after` some seconds."""

    def __init__(self, fabric, start=datetime(2025, 5, 6, 9), year=2025):
        self.fabric, self.time, self.year, self.events = fabric, start, year, []
        self.peers = {near: far for cable in fabric.links for near, far in (cable, cable[::-1])}

    def guid(self, end):
        return self.fabric.node(end)[0][2:]

    def port_id(self, end):
        return f"{self.guid(end)}_{self.fabric.node(end)[1]}"

    def label(self, end):
        """UFM numbers a host's adapters in its own way, which here is backwards."""
        if not is_switch(end):
            return f"HCA-{20 - int(end[1].removeprefix('mlx5_'))}"
        return f"NA / {end[1]}" if self.year == 2015 else f"1/{(end[1] + 1) // 2}/{2 - end[1] % 2}"

    def path(self, end):
        return f"default(7) / {'Switch' if is_switch(end) else 'Computer'}: {end[0]} / {self.label(end)}"

    def ends(self, device):
        return [end for end in self.peers if end[0] == device]

    def worded(self, end):
        guid, number = self.guid(end), self.fabric.node(end)[1]
        if self.year == 2015:
            return f"{guid} ({'Switch' if is_switch(end) else 'Computer'}: {end[0]}) : {number}"
        name = f"Switch:{end[0]}:{self.label(end)}"
        if not is_switch(end):
            name = f"Computer:{end[0]} ({self.guid(self.ends(end[0])[0])})"
        return f"({name}){' ' if self.year >= 2025 else ''}{guid}:{number}"

    def add(self, code, kind, path, name, message, after):
        self.time += timedelta(seconds=after)
        serial = 7000 + len(self.events)
        self.events.append((self.time, serial, code, kind, path, name, message))
        return self

    def port(self, code, end, after=30, **words):
        far = self.peers[end]
        words = {"delta": 1, "id": self.port_id(end), "peer": f"{far[0]}:{self.label(far)}", **words}
        message = OF_PORTS[code].format(**words) + (f" Peer info: {self.path(far)}." if code <= 123 else "")
        return self.add(code, "IBPort", self.path(end), self.port_id(end), message, after)

    def link(self, code, end, after=30):
        far = self.peers[end]
        if code == 1321:
            ends = [f"node: 0x{self.guid(one)} port: {self.fabric.node(one)[1]}" for one in (end, far)]
            return self.add(code, "Site", SITE, "default", f"Link flap of link between {' and '.join(ends)}", after)
        words = "Link is up" if code == 328 else "Link went down"
        source, target = self.port_id(end), self.port_id(far)
        message = f"{words}: {self.worded(end)} - {self.worded(far)}, cable S/N: X1"
        return self.add(code, "Link", f"Source {source}  TO Dest: {target}", f"{source}:{target}", message, after)

    def drop(self, end, times=1, after=300):
        """One drop, as both ends tell of it."""
        for number in range(times):
            near = self.peers[end] if number % 2 else end
            self.link(329, near, after).link(328, near, 20).port(112, end, 10).port(112, self.peers[end], 0.01)
        return self

    def links(self, code, device, after=30):
        for number, end in enumerate(self.ends(device)):
            self.link(code, end, 0.01 if number else after)
        return self

    def device(self, code, name, after=1):
        guid = self.guid(self.ends(name)[0])
        message = OF_DEVICES[code].format(guid=guid, name=name)
        if code in (392, 394, 911, 912):
            return self.add(code, "Module", f"default(7) / Switch: {name} / MGMT 1", guid, message, after)
        return self.add(code, "Site", SITE, "default", message, after)

    def lines(self):
        site = "Site [hall] " if self.year >= 2025 else ""
        return [
            f"{time.isoformat(' ', 'milliseconds')} [{serial}] [{code}] WARNING {site}[Hardware] {kind} [{path}]"
            + (f" [dev_id: {name[:16]}]" if kind in ("IBPort", "Module") else "")
            + f": {message}"
            for time, serial, code, kind, path, name, message in self.events
        ]

    def log(self):
        return "".join(line + "\n" for line in self.lines())

    def syslog(self):
        other = "May  6 09:00:00 ufm1 CRON[12]: (root) CMD (true)\n"
        return "".join(f"May  6 09:00:00 ufm1 eventlog[99]: WARNING - {line}\n{other}" for line in self.lines())

    def rest(self, old=False):
        """The newest first."""
        return [
            {
                "id": serial,
                **({"type": str(code)} if old else {"type": kind, "event_type": str(code)}),
                "timestamp": time.isoformat(" ", "milliseconds" if old else "seconds"),
                "object_name": name,
                "object_path": path,
                "description": message,
            }
            for time, serial, code, kind, path, name, message in reversed(self.events)
        ]


class Ufm(ThreadingHTTPServer):
    """Serves on loopback. `tools` is the fabrics.Tools whose ports it switches.

    A job runs for one poll. `job_ends` is its last status, and it changes a port only if `obeys`. `paging` is the
    largest page, or "ignored" or "refused".
    """

    def __init__(self, tools):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tools, self.events = tools, Events(tools.fabric, datetime.now() - timedelta(hours=5))
        self.requests, self.jobs, self.unhealthy = [], [], {}
        self.job_ends, self.obeys, self.paging, self.password = "Completed", True, 100, PASSWORD
        self.ports = {self.events.port_id(end): end for end in self.events.peers}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    @property
    def changes(self):
        return [body for method, _, body in self.requests if method != "GET"]

    def list_events(self, query):
        events = self.events.rest()
        if "page_number" not in query or self.paging == "ignored":
            return 200, events
        if self.paging == "refused":
            return 400, {"error": "unknown argument"}
        size = min(self.paging, int(query["rpp"][0]))
        start = (int(query["page_number"][0]) - 1) * size
        return 200, {"total_resources": len(events), "data": events[start : start + size]}

    def describe_port(self, name):
        end = self.ports[name]
        state = "Polling" if self.events.peers[end] in self.tools.off else "Link Up"
        return {"name": name, "number": end[1], "physical_state": "Disabled" if end in self.tools.off else state}

    def describe_unhealthy(self, end, condition):
        far = self.events.peers[end]
        return {
            "UnhealthyGUID": self.events.guid(end),
            "UnhealthyPortNumber": self.tools.fabric.node(end)[1],
            "PeerGUID": self.events.guid(far),
            "PeerPortNumber": self.tools.fabric.node(far)[1],
            "Condition": condition,
        }

    def start_job(self, body):
        name = body.get("params", {}).get("port_id")
        target = {"object_ids": [str(name)[:16]], "object_type": "System", "identifier": "id"}
        if name not in self.ports or body["action"] not in ("disable", "enable") or not target.items() <= body.items():
            return 400, {"error": "bad action"}
        self.jobs.append({"polls": 0, "end": self.ports[name], "action": body["action"]})
        return 202, {}, {"Location": f"/ufmRest/jobs/{len(self.jobs)}"}

    def poll_job(self, job):
        job["polls"] += 1
        if job["polls"] == 2 and self.obeys:
            self.tools.set(job["end"], off=job["action"] == "disable")
            self.events.port(336, job["end"], action=job["action"])
            self.events.link(329 if job["action"] == "disable" else 328, job["end"], 2).port(112, job["end"])
        return 200, {"Status": "Running" if job["polls"] < 2 else self.job_ends, "Summary": ""}

    def set_policy(self, body):
        for end in map(self.ports.get, body["ports"]):
            if body["ports_policy"] == "HEALTHY":
                self.unhealthy.pop(end, None)
            elif body.get("action") == "isolate":
                self.unhealthy[end] = ["MANUAL"]
                self.events.port(702, end, why="MANUAL")
        return 200, {}

    def answer(self, method, url, login, body):
        _, prefix, *path = url.path.split("/")
        pair = base64.b64encode(f"{USER}:{self.password}".encode()).decode()
        self.requests.append((method, url.path, body))
        if login != {"ufmRest": f"Basic {pair}", "ufmRestV3": f"Basic {TOKEN}"}.get(prefix):
            return 401, {"error": f"bad login {login}"}
        match method, *path:
            case "GET", "app", "events":
                return self.list_events(parse_qs(url.query))
            case "GET", "app", "unhealthy_ports":
                return 200, [self.describe_unhealthy(*entry) for entry in self.unhealthy.items()]
            case "PUT", "app", "unhealthy_ports":
                return self.set_policy(body)
            case "GET", "resources", "ports", name if name in self.ports:
                return 200, [self.describe_port(name)]
            case "POST", "actions":
                return self.start_job(body)
            case "GET", "jobs", number:
                return self.poll_job(self.jobs[int(number) - 1])
        return 404, {"error": "not found"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, reply, *headers = self.server.answer(
            self.command, urlsplit(self.path), self.headers["Authorization"], body
        )
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
