"""A stand-in for the part of kube-apiserver that rackwake and its tests use.

tests/pool/test_kubernetes.py plays the same cases against this and the real program. It takes its certificates and
tokens from the working directory, as the real one is told to, and it knows nothing of access rights.
"""

import copy
import functools
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

PATH = re.compile(r"/(?:api|apis/[^/]+)/v1(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+)(?:/(status|eviction))?)?")
LISTS = {"nodes": "NodeList", "pods": "PodList"}
APPLY, MERGE = "application/apply-patch+yaml", "application/merge-patch+json"
store = {}  # by plural, namespace and name
managers = {}  # by the same key: the paths of the fields that each manager has
changes = []  # the plural and the object, for each resourceVersion
lock = threading.Lock()


def failure(code, reason, message, **details):
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": message}
    return code, {**status, "reason": reason, "details": details, "code": code}


def merge(base, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        result[key] = merge(result.get(key), value)
    return {key: value for key, value in result.items() if value is not None}


def fields_of(item):
    """The values of the fields whose managers are recorded here, by their paths."""
    annotations = item.get("metadata", {}).get("annotations", {})
    fields = {("metadata", "annotations", name): value for name, value in annotations.items()}
    return {**fields, ("spec", "unschedulable"): True} if item.get("spec", {}).get("unschedulable") else fields


def nested(path, value):
    return {path[0]: nested(path[1:], value)} if path else value


def save(key, new, manager, applied=()):
    """Whoever changes a field becomes its only manager, and whoever applies its present value shares it."""
    old, new = fields_of(store.get(key, {})), copy.deepcopy(new)
    managed = managers.setdefault(key, {})
    if not new.setdefault("spec", {}).get("unschedulable"):
        new["spec"].pop("unschedulable", None)
    fields = fields_of(new)
    changed = {path for path in {*old, *fields} if old.get(path) != fields.get(path)}
    for paths in managed.values():
        paths -= changed
    managed.setdefault(manager, set()).update(changed & {*fields}, applied)
    trees = {name: [nested([f"f:{step}" for step in path], {}) for path in managed[name]] for name in managed}
    entries = [{"manager": name, "fieldsV1": functools.reduce(merge, tree)} for name, tree in trees.items() if tree]
    new["metadata"]["managedFields"] = entries
    if new != store.get(key):
        new["metadata"]["resourceVersion"] = str(len(changes) + 1)
        changes.append((key[0], new))
    store[key] = new
    return new


def selected(item, selector):
    for path, operator, value in re.findall(r"([^,!=]+)(!?=)([^,]*)", selector):
        section, field = path.split(".")
        if (item.get(section, {}).get(field, "") == value) != (operator == "="):
            return False
    return True


def page(plural, query):
    keys = [key for key in sorted(store) if key[0] == plural and selected(store[key], query.get("fieldSelector", ""))]
    keys = [key for key in keys if "/".join(key) > query.get("continue", "")]
    limit = int(query.get("limit", len(keys)))
    metadata = {"continue": "/".join(keys[limit - 1])} if len(keys) > limit else {}
    items = [{k: v for k, v in store[key].items() if k not in ("kind", "apiVersion")} for key in keys[:limit]]
    metadata["resourceVersion"] = str(len(changes))
    return 200, {"kind": LISTS[plural], "apiVersion": "v1", "metadata": metadata, "items": items}


def evict(key, eviction):
    pod = store[key]
    uid = eviction.get("deleteOptions", {}).get("preconditions", {}).get("uid")
    if uid and uid != pod["metadata"]["uid"]:
        return failure(409, "Conflict", "the UID in the precondition does not match", name=key[2], kind="Pod")
    labels = pod["metadata"].get("labels", {}).items()
    budgets = [item for at, item in store.items() if at[:2] == ("poddisruptionbudgets", key[1])]
    budgets = [item for item in budgets if item["spec"]["selector"]["matchLabels"].items() <= labels]
    if len(budgets) > 1:
        message = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
        return 500, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "code": 500}
    for budget in budgets:
        name, status = budget["metadata"]["name"], budget["status"]
        if not status["disruptionsAllowed"]:
            counts = f"needs {status['desiredHealthy']} healthy pods and has {status['currentHealthy']} currently"
            cause = {"reason": "DisruptionBudget", "message": f"The disruption budget {name} {counts}"}
            message = "Cannot evict pod as it would violate the pod's disruption budget."
            return failure(429, "TooManyRequests", message, causes=[cause])
        status["disruptionsAllowed"] -= 1
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return 201, {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}


def answer(method, link, body, headers):
    url = urlsplit(link)
    query, found = dict(parse_qsl(url.query)), PATH.fullmatch(url.path)
    if not found:
        return failure(404, "NotFound", "the server could not find the requested resource")
    namespace, plural, name, part = found.groups("")
    manager = query.get("fieldManager", headers.get("User-Agent", "").split("/")[0])
    if "watch" in query:  # It ends at once, with what has happened so far.
        since = changes[int(query["resourceVersion"]) :]
        return 200, "".join(
            json.dumps({"type": "MODIFIED", "object": item}) + "\n" for of, item in since if of == plural
        )
    if method == "GET" and not name:
        return page(plural, query)
    if method == "POST" and not name:
        if plural == "nodes":  # as an admission plugin does, so this taint has no manager
            body["spec"] = {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}
        body["metadata"].update({"namespace": namespace} if namespace else {}, uid=str(uuid.uuid4()))
        return 201, save((plural, namespace, body["metadata"]["name"]), body, manager)
    key = (plural, namespace, name)
    if key not in store:
        return failure(404, "NotFound", f'{plural} "{name}" not found', name=name, kind=plural)
    if part == "eviction":
        return evict(key, body)
    if method == "DELETE":
        del managers[key]
        return 200, store.pop(key)
    if method == "GET":
        return 200, store[key]
    race = Path("race.json")
    if manager == "rackwake" and race.exists():  # somebody else's patch gets in first
        save(key, merge(store[key], json.loads(race.read_text())), "rival")
        race.unlink()
    new = merge(store[key], body)
    if new["metadata"]["resourceVersion"] != store[key]["metadata"]["resourceVersion"]:
        message = f'Operation cannot be fulfilled on {plural} "{name}": the object has been modified'
        return failure(409, "Conflict", message, name=name, kind=plural)
    return 200, save(key, new, manager, {*fields_of(body)} if headers["Content-Type"] == APPLY else ())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        logins = [f"Bearer {line.split(',')[0]}" for line in Path("tokens.csv").read_text().splitlines()]
        with lock:
            if not self.connection.getpeercert() and self.headers["Authorization"] not in logins:
                code, reply = failure(401, "Unauthorized", "Unauthorized")
            elif self.command == "PATCH" and self.headers["Content-Type"] not in (APPLY, MERGE):
                code, reply = failure(415, "UnsupportedMediaType", "the body of the request was in an unknown format")
            else:
                code, reply = answer(self.command, self.path, body, self.headers)
            text = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="client.crt")
tls.load_cert_chain("server.crt", "server.key")
tls.verify_mode = ssl.CERT_OPTIONAL
server = ThreadingHTTPServer(("127.0.0.1", 6443), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
