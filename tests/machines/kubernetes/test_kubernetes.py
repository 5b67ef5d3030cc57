"""deploy/kubernetes on a real cluster, set up by the commands of docs/kubernetes.md."""

import contextlib
import hashlib
import json
import secrets
import shutil
import socket
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from machines.kubernetes import control_plane, node
from support import ROOT, fenced_blocks, network, paths, run, wait_until

pytestmark = pytest.mark.timeout(1800)

PAGE = "docs/kubernetes.md"
HERE = Path(__file__).parent
REPLICAS = ("gateway-0", "gateway-1")
PROFILES = ("disconnected", "local", "external")
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
AS_GATEWAY = "setpriv --reuid=mcp-gateway --regid=mcp-gateway --init-groups"
MANIFEST = "[plugin]\nprofiles = {}\ncommand = {}\nstate = yes\n[limits]\nstartup = 120s\n"
PLUGINS = {
    "/opt/plugins/diary/diary.py": (ROOT / "tests/support/diary.py").read_text(),
    "/opt/plugins/probe/probe.sh": (HERE / "probe.sh").read_text(),
    f"{paths.MANIFESTS}/diary.ini":
        MANIFEST.format("disconnected", "/usr/bin/python3 -IS /app/diary.py"),
    f"{paths.MANIFESTS}/probe.ini": MANIFEST.format(", ".join(PROFILES), "/bin/bash /app/probe.sh"),
}
# What the page takes for granted: storage, and the chat server's namespace.
SITE = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "chat"}}] + [
    {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
     "spec": {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"],
              "hostPath": {"path": f"/srv/{name}", "type": "DirectoryOrCreate"}}}
    for name in ("first", "second")]


class Cluster:
    def __init__(self, host):
        self.folder = host.folder()
        node.make_link(host)
        self.plane = control_plane.ControlPlane(host, self.folder)
        self.kubectl = self.plane.kubectl
        self.machine = node.start(host, self.folder, self.plane.kubeconfig, PLUGINS)
        self.kubectl("apply", "--filename=-", input="".join(map(json.dumps, SITE)))

        self.manifests = self.folder / "deploy/kubernetes"
        shutil.copytree(ROOT / "deploy/kubernetes", self.manifests)
        # On a busy host, an emulated pod takes longer to come back than the balancer would wait.
        self.edit("haproxy.cfg", "retries 480", "retries 4800")
        self.key = secrets.token_hex()
        host.write(self.manifests / "clients/tests.ini",
                   "[client]\nplugins = diary\nuser = header:X-User-Id\n"
                   f"key_sha256 = {hashlib.sha256(self.key.encode()).hexdigest()}\n")
        self.set_up = self.shell("".join(fenced_blocks(PAGE, "sh", "Set it up")), self.folder)
        self.url = f"http://{self.get('service/gateway')['spec']['clusterIP']}:8700"

    def edit(self, name, old, new):
        text = (self.manifests / name).read_text()
        assert old in text
        (self.manifests / name).write_text(text.replace(old, new))

    def shell(self, script, folder):
        try:
            return run(["bash", "-exo", "pipefail", "-c", script], cwd=folder, check=True,
                       env=self.plane.environment, timeout=900)
        except Exception:
            print(self.kubectl("get", "events"), self.kubectl(
                "logs", "--prefix", "--selector=app.kubernetes.io/name", check=False))
            raise

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def inside(self, script, **options):
        return self.kubectl("exec", "-i", REPLICAS[0], "--", "sh", "-ec", script, **options)

    def probe(self, places):
        """What the probe says of each place, under each profile and then with no jail."""
        commands = [f"launcher --profile={profile} --plugin=probe" for profile in PROFILES]
        commands.append("bash /opt/plugins/probe/probe.sh")
        script = "places=$(cat)\n" + "".join(
            f'echo "$places" | {AS_GATEWAY} {command}\n' for command in commands)
        lines = self.inside(script, input="\n".join(places)).splitlines()
        return [lines[number::len(places)] for number in range(len(places))]

    def answers(self):
        return run(["curl", "--fail", "--max-time", "10", f"{self.url}/healthz"]).returncode == 0

    def user_of(self, replica, prefix):
        for name in (f"{prefix}-{number}" for number in range(30)):
            request = urllib.request.Request(f"{self.url}/healthz", headers={"X-User-Id": name})
            with urllib.request.urlopen(request) as response:
                if response.headers["X-Switchboard-Replica"] == replica:
                    return name
        raise AssertionError(f"the balancer sends nobody to {replica}")

    def pods(self):
        """The UID of each replica's pod, by its name."""
        return {pod["metadata"]["name"]: pod["metadata"]["uid"]
                for pod in self.get("pods", *REPLICAS)["items"]}


class Writer:
    """An official client that stays connected to one user's diary, and retries nothing."""

    def __init__(self, host, cluster, user, era):
        script = host.copy(HERE / "writer.mjs")
        (script.parent / "node_modules").symlink_to(paths.NODE_MODULES)
        headers = json.dumps({"Authorization": f"Bearer {cluster.key}", "X-User-Id": user})
        self.process = host.spawn(["node", script, era, f"{cluster.url}/mcp/diary", headers])

    def write(self, entry, seconds=0):
        print(json.dumps({"entry": entry, "seconds": seconds}), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        return json.loads(answer)


@pytest.fixture(scope="module")
def cluster(module_host):
    if not (control_plane.PROGRAMS / "kubelet").exists():
        pytest.skip("Kubernetes comes from conda-forge, which needs micromamba and x86-64")
    return Cluster(module_host)


@contextlib.contextmanager
def writing(*writers):
    """Each keeps calling throughout, and checks that no call is lost, failed or made twice."""
    finished = threading.Event()

    def keep_writing(writer, text):
        is_last = False
        while not is_last:
            is_last = finished.is_set()
            text += "x"
            assert writer.write("x", seconds=4) == text

    with ThreadPoolExecutor() as pool:
        texts = list(pool.map(lambda writer: writer.write("x"), writers))
        results = pool.map(keep_writing, writers, texts)
        try:
            yield
        finally:
            finished.set()
        list(results)


def test_the_page_leads_to_a_gateway_that_takes_the_key(cluster):
    assert '"hash"' in cluster.set_up.stdout.splitlines()[-1]
    assert [status["restartCount"] for pod in cluster.get("pods")["items"]
            for status in pod["status"]["containerStatuses"]] == [0] * 4


def test_in_a_pod_local_is_the_cluster_and_external_never_reaches_it(cluster, servers):
    servers.echo(network.HOST_PUBLIC, 7000)
    servers.dns.add("api.example.com", network.HOST_PUBLIC)
    places = {
        "the internet": "api.example.com 7000",
        "its own pod": f"{cluster.get('pod/gateway-0')['status']['podIP']} 8700",
        "another pod": f"{cluster.get('pod/gateway-1')['status']['podIP']} 8700",
        "a Service": f"{cluster.get('service/gateway')['spec']['clusterIP']} 8700",
        "a Service, by name": "gateway.mcp-switchboard 8700",
        "the API server": f"{control_plane.ADDRESS} 6443",
        "the API server's Service": f"{control_plane.API_SERVICE} 443",
        "the node": f"{node.ADDRESS} 10250",
        "the node, by a public address under `lan`": f"{node.PUBLIC_ADDRESS} 10250",
    }
    seen = dict(zip(places, cluster.probe(list(places.values()))))
    page = (ROOT / PAGE).read_text()
    for destination, (disconnected, local, external, unjailed) in seen.items():
        assert unjailed == "yes", seen
        assert {local, external} <= {"yes", "Connection refused"}, seen
        words = [word if word == "yes" else "no" for word in (disconnected, local, external)]
        assert f"| {destination} | {' | '.join(words)} |" in page, seen


def test_a_pod_tells_doctor_the_clusters_addresses(cluster):
    assert cluster.inside("printenv SWITCHBOARD_LOCAL_ADDRESSES").strip().split(",") == [
        node.ADDRESS, cluster.get("pod/gateway-0")["status"]["podIP"], control_plane.API_SERVICE]


def test_the_network_policies_select_the_pods_and_namespace_that_they_mean(cluster):
    def selected(selector, kind="pods"):
        labels = ",".join(map("=".join, selector["matchLabels"].items()))
        return {item["metadata"]["name"].split("-")[0]
                for item in cluster.get(kind, f"--selector={labels}")["items"]}

    balancer, replicas = (cluster.get(f"networkpolicy/{name}")["spec"]
                          for name in ("balancer", "replicas"))
    assert selected(balancer["podSelector"]) == {"balancer"}
    assert selected(balancer["ingress"][0]["from"][0]["namespaceSelector"], "ns") == {"chat"}
    assert selected(replicas["podSelector"]) == {"gateway"}
    assert selected(replicas["ingress"][0]["from"][0]["podSelector"]) == {"balancer"}


def test_a_secret_is_taken_in_and_the_gateways_user_cannot_read_it(cluster):
    files = ["/config/secrets/diary.env", f"{paths.SECRETS}/diary.env", "/config/clients/chat.ini"]
    assert [seen[-1] for seen in cluster.probe(files)] == ["Permission denied"] * 3
    assert "DIARY_TOKEN" in cluster.inside("switchboard secret list diary")


def test_a_balancer_that_is_deleted_finishes_its_calls(host, cluster):
    def has_stopped_listening(pod):
        time.sleep(1)
        with socket.socket() as probe:
            probe.settimeout(5)
            return probe.connect_ex((pod["status"]["podIP"], 8700)) != 0

    balancers = "--selector=app.kubernetes.io/component=balancer"
    pods = cluster.get("pods", balancers)["items"]
    writer = Writer(host, cluster, cluster.user_of(REPLICAS[0], "held"), "modern")
    assert writer.write("x") == "x"
    # The call lasts for as long as the plugin is suspended.
    diaries = cluster.inside("grep -ls python3 /proc/[0-9]*/comm | cut -d / -f 3 | xargs").strip()
    cluster.inside(f"kill -STOP {diaries}")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(writer.write, "y")
        try:
            cluster.kubectl("delete", "pods", balancers, "--wait=false")
            wait_until(lambda: all(map(has_stopped_listening, pods)), "the balancers to close", 240)
            assert not call.done()
        finally:
            cluster.inside(f"kill -CONT {diaries}")
            cluster.kubectl("rollout", "status", "deployment/balancer")
            wait_until(cluster.answers, "the new balancers", 120)
        assert call.result() == "xy"


def test_a_rolling_restart_into_the_nodes_profiles_fails_no_call(host, cluster):
    on_node, here = fenced_blocks(PAGE, "sh", "Confine the pods further")
    cluster.machine.copy(ROOT, "/root", ["deploy"])
    cluster.machine.check("cd /root\n" + on_node.replace("sudo ", ""))
    # A restart takes long, so this one also mounts a token for the jails to miss.
    assert cluster.probe([TOKEN])[0][-1] == "No such file or directory"
    cluster.edit("replicas.yaml", "Token: false", "Token: true")

    before = cluster.pods()
    with writing(*(Writer(host, cluster, cluster.user_of(replica, era), era)
                   for replica, era in zip(REPLICAS, ("modern", "legacy")))):
        cluster.shell(here, cluster.manifests)
    assert not set(before.values()) & set(cluster.pods().values())
    assert cluster.inside("cat /proc/1/attr/current; grep Seccomp: /proc/1/status").split() == [
        "mcp-switchboard-container", "(enforce)", "Seccomp:", "2"]
    cluster.inside(f"test -s {TOKEN}")
    assert cluster.probe([TOKEN]) == [["No such file or directory"] * 3 + ["Permission denied"]]


def test_an_official_client_keeps_a_users_state_across_the_deletion_of_a_pod(host, cluster):
    alice, bob = (Writer(host, cluster, cluster.user_of(REPLICAS[0], era + "-kept"), era)
                  for era in ("legacy", "modern"))
    assert (alice.write("milk"), bob.write("tea")) == ("milk", "tea")
    before = cluster.pods()
    cluster.kubectl("delete", "pod", REPLICAS[0])
    assert (alice.write(", eggs"), bob.write(", jam")) == ("milk, eggs", "tea, jam")
    assert cluster.pods()[REPLICAS[0]] != before[REPLICAS[0]]
