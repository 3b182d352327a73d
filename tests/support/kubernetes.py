"""A Kubernetes API server inside a lab, either the real one or the stand-in, and the other users of its cluster.

No kubelet or controller runs. So a test sets the statuses itself, and an evicted pod stays until it is removed.
"""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TOP, wait_for

URL = "https://127.0.0.1:6443"
ADMIN_TOKEN, TOKEN = "t0ken-Of-The-Admin", "t0ken-Of-Rackwake"
ACCOUNT = "system:serviceaccount:kube-system:rackwake"
PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
GPU = {"nvidia.com/gpu": "8"}
PROGRAMS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rackwake/kubernetes/bin"


def program(name):
    found = shutil.which(name, path=f"{PROGRAMS}:{os.environ['PATH']}")
    return found or pytest.skip(f"{name} is not installed; docs/testing.md says how to get it")


class Cluster:
    """Its files are in the site's `kube/`, and `kube/config` logs in with the rights of examples/kubernetes."""

    def __init__(self, site, real):
        self.site, self.real = site, real
        self.directory = site.directory / "kube"
        site.write("kube/tokens.csv", f"{ADMIN_TOKEN},admin,1,system:masters\n")
        self.make_certificate("server", "/CN=kubernetes")
        self.make_certificate("client", f"/CN={ACCOUNT}")
        self.token = self.start_real() if real else self.start_stand_in()
        self.write_kubeconfig({"certificate-authority": "server.crt"}, {"token": self.token})

    def make_certificate(self, name, subject):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        command = f"openssl req -x509 {key} -out {name}.crt -subj {subject} -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=self.directory, check=True, capture_output=True)

    def serve(self, *argv):
        with open(self.directory / "log", "a") as log:
            return self.site.spawn("env", "-C", self.directory, *argv, stdout=log, stderr=log)

    def await_server(self, server, path):
        def is_ready():
            assert server.poll() is None, (self.directory / "log").read_text()[-2000:]
            return self.send("GET", path)[0] == 200

        wait_for(is_ready, 600)

    def start_stand_in(self):
        self.site.write("kube/tokens.csv", f"{ADMIN_TOKEN}\n{TOKEN}\n")
        self.await_server(self.serve("/usr/bin/python3", TOP / "tests/support/kube_apiserver.py"), "/api/v1/nodes")
        return TOKEN

    def start_real(self):
        etcd = "http://127.0.0.1:2379"
        self.serve(program("etcd"), f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}")
        flags = f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 --cert-dir=.
            --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=client.crt
            --token-auth-file=tokens.csv --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount
            --service-account-issuer={URL} --service-account-key-file=server.crt
            --service-account-signing-key-file=server.key"""
        self.await_server(self.serve(program("kube-apiserver"), *flags.split()), "/readyz")
        wait_for(lambda: self.send("GET", "/api/v1/namespaces/default")[0] == 200, 120)
        self.kubectl("apply", "--validate=false", "-f", TOP / "examples/kubernetes/rbac.yaml")
        return self.kubectl("create", "token", "rackwake", "-n", "kube-system").strip()

    def kubectl(self, *arguments):
        flags = [f"--server={URL}", "--certificate-authority=kube/server.crt", f"--token={ADMIN_TOKEN}"]
        flags += ["--kubeconfig=/dev/null", "--cache-dir=kube/cache"]
        result = self.site.finish(self.site.spawn(program("kubectl"), *flags, *arguments))
        assert result.status == 0, result.err
        return result.out

    def data(self, name):
        return base64.b64encode((self.directory / name).read_bytes()).decode()

    def write_kubeconfig(self, cluster, user, current="here"):
        content = {
            "current-context": current,
            "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": URL, **cluster}}],
            "users": [{"name": "u", "user": user}],
        }
        self.site.write("kube/config", content)

    def send(self, method, path, *bodies, kind=None):
        """Makes the request as the administrator, once for each body, and gives the last status and reply."""
        kind = kind or ("merge-patch+json" if method == "PATCH" else "json")
        settings = f"""url = {URL}{path}
            request = {method}
            cacert = kube/server.crt
            noproxy = *
            header = "Authorization: Bearer {ADMIN_TOKEN}"
            header = "Content-Type: application/{kind}"
            write-out = "\\v%{{http_code}}\\v"
        """
        requests = [f"{settings}data = {json.dumps(json.dumps(body))}\n" for body in bodies] or [settings]
        curl = self.site.spawn("curl", "-qs", "-A", "admin", "-K", "-", stdin=subprocess.PIPE)
        *_, reply, status, _ = curl.communicate("next\n".join(requests))[0].split("\v")
        return int(status), reply

    def __call__(self, method, path, *bodies, kind=None):
        status, reply = self.send(method, path, *bodies, kind=kind)
        assert 200 <= status < 300, reply
        return json.loads(reply)

    def add_nodes(self, *names):
        self(
            "POST",
            "/api/v1/nodes",
            *({"kind": "Node", "metadata": {"name": name, "labels": {"a": "b"}}} for name in names),
        )

    def node(self, name):
        return self("GET", f"/api/v1/nodes/{name}")

    def patch_node(self, name, **patch):
        self("PATCH", f"/api/v1/nodes/{name}", patch)

    def cordon(self, name, on=True):
        """As somebody else."""
        if self.real:
            self.kubectl("cordon" if on else "uncordon", name)
        else:
            self.patch_node(name, spec={"unschedulable": on})

    @property
    def cordons(self):
        """The annotation of each cordoned node, or None where it has none."""
        nodes = [node for node in self("GET", "/api/v1/nodes")["items"] if node["spec"].get("unschedulable")]
        return {node["metadata"]["name"]: mark(node) for node in nodes}

    def follow_cordons(self):
        """Gives a function that returns each set of cordoned nodes that there has been since this call."""
        since = self("GET", "/api/v1/nodes")["metadata"]["resourceVersion"]

        def history():
            cordoned, sets = set(), []
            _, events = self.send("GET", f"/api/v1/nodes?watch=true&resourceVersion={since}&timeoutSeconds=2")
            for node in (json.loads(line)["object"] for line in events.splitlines()):
                name = {node["metadata"]["name"]}
                cordoned = cordoned | name if node["spec"].get("unschedulable") else cordoned - name
                sets.append(cordoned)
            return sets

        return history

    def run(self, name, node, owner=None, phase="Running", **more):
        self("POST", PODS, pod(name, node, owner, **more))
        self.set_phase(name, phase)

    def set_phase(self, name, phase):
        ready = {"type": "Ready", "status": str(phase == "Running")}
        self("PATCH", f"{PODS}/{name}/status", {"status": {"phase": phase, "conditions": [ready]}})

    def remove(self, name):
        self("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    @property
    def evicted(self):
        return {
            item["metadata"]["name"] for item in self("GET", PODS)["items"] if "deletionTimestamp" in item["metadata"]
        }

    def add_budget(self, name, **labels):
        """One that allows no disruption."""
        spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
        self("POST", BUDGETS, {"kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec})
        self.allow_disruptions(name, 0)

    def allow_disruptions(self, name, count):
        healthy = {"desiredHealthy": 1, "currentHealthy": 1 + count, "expectedPods": 1 + count}
        status = {"observedGeneration": 1, "disruptionsAllowed": count, **healthy}
        self("PATCH", f"{BUDGETS}/{name}/status", {"status": status})


def pod(name, node, owner=None, limits=None, spec=None, **metadata):
    if owner:
        reference = {"apiVersion": "apps/v1", "kind": owner, "name": "owner", "uid": "1", "controller": True}
        metadata["ownerReferences"] = [reference]
    container = {"name": "main", "image": "none", "resources": {"limits": limits or {}}}
    return {
        "kind": "Pod",
        "metadata": {"name": name, **metadata},
        "spec": {"nodeName": node, "containers": [container], **(spec or {})},
    }


def mark(node):
    return node["metadata"].get("annotations", {}).get("rackwake/drain")
