"""Kubernetes as the scheduler. Each case that takes `kube` runs on the stand-in, and on the real API server too."""

import pytest

from harness import ENVIRONMENT, wait_for
from kubernetes import ACCOUNT, ADMIN_TOKEN, GPU, PODS, URL, Cluster, mark, pod

BIOS = {"p": {"bios": {"NumLock": "Off"}}}
TAINT = {"key": "example.org/reserved", "value": "ml", "effect": "NoSchedule"}
CA = {"certificate-authority": "server.crt"}


@pytest.fixture
def stand_in(site, pool):
    """Makes a pool of `count` hosts that are nodes of a cluster, and gives the lab and the cluster."""

    def make(count, nodes=None, real=False):
        lab = pool(count)
        cluster = Cluster(site, real)
        cluster.add_nodes(*(nodes or lab.hosts))
        site.edit(scheduler={"kubernetes": {"kubeconfig": "kube/config"}}, rollout={"poll": "200ms"})
        site.edit(timeouts={"boot": "60s", "bmc": "20s", "power": "20s"})
        return lab, cluster

    return make


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.kubernetes)])
def kube(request, stand_in):
    return lambda count, nodes=None: stand_in(count, nodes, real=request.param == "real")


def drain(site, *hosts):
    return site("pool", "drain", *hosts, "--reason", "fan noise")


def watch(site):
    return site("watch", "--once", "--clean-rounds", "1")


def await_status(site, run, *texts):
    def tells():
        assert run.poll() is None, run.communicate()
        status = site.text("status").out
        return all(text in status for text in texts)

    wait_for(tells, 180)


def test_watch_cordons_a_failing_host_and_uncordons_it_after_its_repair(site, kube):
    lab, cluster = kube(2)
    cluster.run("train", "n1", "Job", limits=GPU)
    cluster.run("web", "n1", "ReplicaSet")
    cluster.patch_node("n1", metadata={"annotations": {"example.org/note": "theirs"}})
    before = cluster.node("n1")
    assert before["spec"]["taints"]  # the one that every new node gets, which has no manager
    lab("fault", "n1", "failed-psu")
    assert watch(site).states == {"n1": "faulted", "n2": "usable"}
    assert cluster.cordons.keys() == {"n1"} and "bmc.psu" in cluster.cordons["n1"]

    cluster.cordon("n1", False)
    watch(site)
    assert cluster.cordons.keys() == {"n1"}

    lab("repair", "n1", "all")
    assert watch(site).states == {"n1": "usable", "n2": "usable"}
    after = cluster.node("n1")
    assert (after["spec"], after["metadata"]["annotations"]) == (before["spec"], before["metadata"]["annotations"])
    assert cluster.evicted == set()


def test_no_cordon_of_anybody_else_is_ended(site, kube):
    _, cluster = kube(5)
    cluster.cordon("n1")
    drain(site, "n[1-5]")
    assert cluster.cordons["n1"] is None and "fan noise" in cluster.cordons["n5"]
    cluster.cordon("n2", False)  # This leaves our annotation behind.
    cluster.cordon("n2")
    cluster.patch_node("n3", metadata={"annotations": {"rackwake/drain": None}})
    shared = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n4"}, "spec": {"unschedulable": True}}
    cluster("PATCH", "/api/v1/nodes/n4?fieldManager=updater", shared, kind="apply-patch+yaml")
    assert site("pool", "resume", "--all").status == 0
    assert cluster.cordons.keys() == {"n1", "n2", "n3", "n4"}
    assert [mark(cluster.node(name)) for name in ("n1", "n2", "n3", "n5")] == [None] * 4


def test_a_cordon_that_gets_in_just_before_ours_stays_theirs(site, stand_in):
    _, cluster = stand_in(1)
    race = site.write("kube/race.json", {"spec": {"unschedulable": True}})
    assert drain(site, "n1").status == 0
    assert (race.exists(), cluster.cordons) == (False, {"n1": None})


def test_a_bios_rollout_waits_for_a_job_and_a_budget_and_keeps_to_its_cap(site, kube):
    lab, cluster = kube(4)
    cluster.run("train", "n1", "Job", limits=GPU)
    cluster.run("db", "n2", "StatefulSet", labels={"app": "db"})
    cluster.add_budget("quorum", app="db")
    cluster.run("agent", "n3", "DaemonSet")
    cluster.patch_node("n3", spec={"taints": [TAINT]})
    history = cluster.follow_cordons()
    site.edit(profiles=BIOS, rollout={"max_unavailable": 2})
    run = site.start("up", "--all", "--reboot", "--yes")

    await_status(site, run, "pod default/train of Job", "disruption budget quorum")
    assert cluster.cordons.keys() == {"n1", "n2"} and cluster.evicted == set()
    assert [lab[name]["boots"] for name in ("n1", "n2", "n3", "n4")] == [1, 1, 2, 2]

    cluster.allow_disruptions("quorum", 1)
    await_status(site, run, "pod default/db of StatefulSet owner (terminating)")
    assert lab.writes("n2") == []
    cluster.remove("db")
    wait_for(lambda: cluster.cordons.keys() == {"n1"}, 120)
    assert (lab["n2"]["boots"], lab.writes("n1"), cluster.evicted) == (2, [], set())

    cluster.set_phase("train", "Succeeded")
    result = site.finish(run)
    assert (result.status, set(result.states.values()), result.codes) == (0, {"usable"}, {})
    assert (lab["n1"]["boots"], cluster.cordons, cluster.node("n3")["spec"]) == (2, {}, {"taints": [TAINT]})
    out = history()
    assert max(map(len, out)) == 2 and set().union(*out) == {"n1", "n2", "n3", "n4"}


def test_only_what_starts_again_elsewhere_and_has_no_device_is_evicted(site, kube):
    lab, cluster = kube(1)
    claim = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
    sidecar = {"initContainers": [{"name": "first", "image": "none", "resources": {"limits": GPU}}]}
    moved = [
        pod("replica", "n1", "ReplicaSet", limits={"cpu": "1", "nvidia.com/gpu": "0"}),
        pod("stateful", "n1", "StatefulSet"),
        pod("replicated", "n1", "ReplicationController"),
    ]
    awaited = [
        pod("bare", "n1"),
        pod("job", "n1", "Job"),
        pod("operator", "n1", "PyTorchJob"),
        pod("gpu", "n1", "ReplicaSet", limits=GPU),
        pod("claim", "n1", "ReplicaSet", spec=claim),
        pod("init", "n1", "StatefulSet", spec=sidecar),
    ]
    cluster("POST", PODS, *moved, *awaited, pod("elsewhere", "n9", "ReplicaSet"), pod("agent", "n1", "DaemonSet"))
    cluster.run("static", "n1", annotations={"kubernetes.io/config.mirror": "1"})
    cluster.run("failed", "n1", "ReplicaSet", phase="Failed")
    cluster.run("twice", "n1", "ReplicaSet", labels={"app": "twice"})
    cluster.add_budget("one", app="twice")
    cluster.add_budget("other", app="twice")
    assert site("power", "cycle", "n1", "--yes", "--wait", "1s").codes == {"n1": ["host.has-jobs"]}
    assert (cluster.evicted, cluster.cordons) == ({item["metadata"]["name"] for item in moved}, {})

    for item in moved + awaited:
        cluster.remove(item["metadata"]["name"])
    run = site.start("power", "cycle", "n1", "--yes")
    await_status(site, run, "more than one PodDisruptionBudget")
    assert lab.writes("n1") == []
    cluster.remove("twice")
    assert (site.finish(run).status, lab["n1"]["boots"], cluster.cordons) == (0, 2, {})


def test_nodes_with_a_domain_are_found_and_lists_are_read_to_their_last_page(site, kube):
    others = [f"a{i}" for i in range(260)]
    lab, cluster = kube(3, [*others, "n1.example.org", "n2.example.org", "n2.example.net"])
    agents = [pod(f"agent{i}", "n1.example.org", "DaemonSet") for i in range(260)]
    cluster("POST", PODS, *agents, pod("train", "n1.example.org", "Job"))
    site.edit(rollout={"wait": "1s"})
    assert "pod default/train" in site("power", "off", "n1", "--yes").finding("n1")["message"]
    assert drain(site, "n1", "n3").status == 0
    assert "several nodes are called n2" in drain(site, "n2").json["alarms"][0]
    assert (cluster.cordons.keys(), lab.writes("n1")) == ({"n1.example.org"}, [])


def test_the_wrong_cluster_or_url_does_not_make_a_host_look_idle(site, kube):
    lab, cluster = kube(1, ["stranger"])
    assert "may be the wrong cluster" in site("power", "off", "n1", "--yes").err
    cluster.write_kubeconfig({**CA, "server": f"{URL}/wrong"}, {"token": ADMIN_TOKEN})
    assert "HTTP 404" in site("power", "off", "n1", "--yes").err
    assert lab.writes("n1") == []


def test_each_way_to_log_in(site, kube, monkeypatch):
    _, cluster = kube(1)

    def logs_in(reason):
        site("pool", "drain", "n1", "--reason", reason)
        return reason in cluster.cordons["n1"]

    cluster.write_kubeconfig(CA, {"client-certificate": "client.crt", "client-key": "client.key", "exec": None})
    assert logs_in("files")
    data = {"client-certificate-data": cluster.data("client.crt"), "client-key-data": cluster.data("client.key")}
    cluster.write_kubeconfig({"certificate-authority-data": cluster.data("server.crt"), "server": f"{URL}/"}, data)
    assert logs_in("data")
    site.write("kube/token", f"{cluster.token}\n")
    cluster.write_kubeconfig({**CA, "insecure-skip-tls-verify": False}, {"tokenFile": "token"}, current="absent")
    site.edit(scheduler={"kubernetes": {"context": "here"}})
    assert logs_in("context")
    monkeypatch.setitem(ENVIRONMENT, "KUBECONFIG", str(site.directory / "kube/config"))
    site.edit(scheduler={"kubernetes": {"kubeconfig": None}})
    assert logs_in("environment")
    keys = {"context": None, "url": URL, "token": {"file": "kube/token"}, "ca": "kube/server.crt"}
    site.edit(scheduler={"kubernetes": keys})
    assert logs_in("url")


def test_a_kubeconfig_that_cannot_work_is_explained_and_shows_no_secret(site, stand_in):
    lab, cluster = stand_in(1)
    secret, key = "Wr0ngT0ken", (cluster.directory / "client.key").read_text()
    login, certificate = {"token": cluster.token}, {"client-certificate": "client.crt"}
    cases = {
        "refused the token": (CA, {"token": secret}),
        "TLS failed: SSL certificate problem": ({"certificate-authority": "client.crt"}, login),
        "TLS failed: unable to set private key": (CA, {**certificate, "client-key": "server.key"}),
        "not support 'insecure-skip-tls-verify'": ({"insecure-skip-tls-verify": True}, login),
        "not support 'exec'": (CA, {"exec": {"command": "false", "args": [secret]}}),
        "expected a URL such as": ({**CA, "server": f"https://me:{secret}@127.0.0.1:6443"}, login),
        "is not the path of a text file": (CA, {**certificate, "client-key": key, "tokenFile": secret}),
        "does not hold PEM text": (CA, {**certificate, "client-key-data": secret}),
        "are needed together": (CA, certificate),
        "has no credentials": (CA, {}),
    }
    for expected, (server, user) in cases.items():
        cluster.write_kubeconfig(server, user)
        result = site("power", "off", "n1", "--yes")
        assert result.status == 2 and expected in result.err
        assert not any(word in result.out + result.err for word in (secret, cluster.token, key.splitlines()[1]))
    assert (cluster.cordons, lab.writes("n1")) == ({}, [])


@pytest.mark.kubernetes
def test_the_other_cases_run_with_no_rights_but_the_documented_ones(site, stand_in):
    _, cluster = stand_in(1, real=True)
    cluster.kubectl("delete", "clusterrolebinding", "rackwake")
    review = {"spec": {"user": ACCOUNT, "resourceAttributes": {"verb": "patch", "resource": "nodes"}}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: not cluster("POST", reviews, review)["status"]["allowed"])
    assert "forbidden" in drain(site, "n1").json["alarms"][0]
    assert cluster.cordons == {}
