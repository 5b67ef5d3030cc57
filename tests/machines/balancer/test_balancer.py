"""deploy/haproxy.cfg, as shipped, before gateways that each have state of their own."""

import base64
import collections
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import fenced_blocks, paths, run, wait_until
from support.gateway import Gateway, Response, User, add_client

pytestmark = pytest.mark.timeout(240)

CONFIGURATION = paths.ROOT / "deploy/haproxy.cfg"
DIARY = (paths.ROOT / "tests/support/diary.py").read_text()
ADDRESSES = {f"gateway-{number}": f"127.0.1.{number + 1}" for number in range(3)}
REPLICAS = ("gateway-0", "gateway-1")
PORT = 8701


class Balancer(Gateway):
    """It shares a network with its replicas here, so only its own port differs from the file's."""

    def __init__(self, host, more=""):
        text = CONFIGURATION.read_text().replace("bind :8700", f"bind :{PORT}") + more
        self.url = f"http://127.0.0.1:{PORT}"
        self.process = host.spawn(["haproxy", "-db", "-f", host.write(host.folder() / "cfg", text)])
        wait_until(self.listens)

    @staticmethod
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", PORT, timeout=120)

    def replica(self, headers):
        response = self.request("GET", "/healthz", headers)
        assert response.text == "ok\n"
        return response.headers["X-Switchboard-Replica"]

    def homes(self, count):
        return [self.replica({"X-User-Id": f"user-{number}"}) for number in range(count)]


class Cluster:
    def __init__(self, host):
        self.host = host
        lines = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        host.write("/etc/hosts", Path("/etc/hosts").read_text() + lines)
        host.python_plugin(DIARY, "state = yes", name="diary", profiles="disconnected")
        self.key = add_client(host, "chat", "--plugin=diary", "--user-header=X-User-Id")
        self.states = {name: host.folder() for name in ADDRESSES}
        self.gateways = {}
        for name in REPLICAS:
            self.start(name)
        self.balancer = Balancer(host)

    def within(self, name):
        script = f'mount --bind {self.states[name]} {paths.STATE} && exec "$@"'
        self.states[name].chmod(0o700)
        return ["unshare", "--mount", "sh", "-c", script, "-"]

    def start(self, name):
        self.gateways[name] = Gateway(self.host, listen=f"{ADDRESSES[name]}:8700",
                                      prefix=self.within(name))

    def grow(self):
        self.start("gateway-2")
        self.balancer.stop()
        self.balancer = Balancer(self.host, "    server gateway-2 gateway-2:8700 id 3 weight 100\n")

    def user(self, name, era="modern") -> User:
        user = self.balancer.user("diary", self.key, {"X-User-Id": name}, era)
        user.initialize()
        return user

    def users_of(self, replica):
        return [f"user-{number}" for number, home in enumerate(self.balancer.homes(20))
                if home == replica]

    def diaries(self, name):
        return [path.read_text() for path in self.states[name].glob("**/diary/*/*/diary")]


@pytest.fixture
def cluster(host):
    return Cluster(host)


def test_users_are_shared_out_and_keep_their_replica_under_another_balancer(host, cluster):
    homes = cluster.balancer.homes(200)
    assert min(collections.Counter(homes)[name] for name in REPLICAS) > 60
    cluster.balancer.stop()
    assert Balancer(host).homes(200) == homes


def test_a_token_is_balanced_by_its_subject_and_no_user_goes_to_one_replica(cluster):
    def token(subject, expiry):
        parts = [{"alg": "HS256"}, {"sub": subject, "exp": expiry}, "signature"]
        return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                        for part in parts)

    for expiry in 1, 2:
        assert cluster.balancer.homes(20) == [
            cluster.balancer.replica({"Authorization": f"Bearer {token(f'user-{number}', expiry)}"})
            for number in range(20)]
    assert len({cluster.balancer.replica({"Authorization": "Bearer key"}) for _ in range(9)}) == 1


def test_a_rolling_restart_fails_no_call_repeats_none_and_splits_no_state(cluster):
    users = [cluster.user(name, era) for replica in REPLICAS
             for name, era in zip(cluster.users_of(replica), ("legacy", "modern"))]
    finished = threading.Event()

    def keep_writing(user):
        count = 0
        while not finished.is_set():
            count += 1
            assert user.call("write", entry="x", seconds=0.05) == "x" * count
        return count

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_writing, user) for user in users]
        try:
            for name in REPLICAS:
                # This call keeps the replica draining, and so refusing, for some seconds.
                slow = cluster.user(cluster.users_of(name)[2]).begin("write", entry="s", seconds=4)
                wait_until(lambda: "s" in cluster.diaries(name))
                assert cluster.gateways[name].stop() == 0
                assert Response(slow).last()["result"]["content"][0]["text"] == "s"
                time.sleep(1)
                before = sum(map(len, cluster.diaries(name)))
                cluster.start(name)
                wait_until(lambda: sum(map(len, cluster.diaries(name))) > before + 4)
        finally:
            finished.set()
        counts = [writer.result() for writer in writers]
    assert sorted(len(text) for name in REPLICAS for text in cluster.diaries(name)
                  if text != "s") == sorted(counts)


def test_a_call_that_outlasts_the_drain_fails_and_is_not_run_again(cluster):
    call = cluster.user(cluster.users_of("gateway-0")[0]).begin("write", entry="x", seconds=25)
    wait_until(lambda: cluster.diaries("gateway-0") == ["x"])
    cluster.gateways["gateway-0"].stop()
    cluster.start("gateway-0")
    assert "stopped before" in Response(call).last()["error"]["message"]
    assert cluster.diaries("gateway-0") == ["x"]


def test_a_lost_replica_holds_up_its_own_users_alone(cluster):
    stranded, other = (cluster.user(cluster.users_of(name)[0]) for name in REPLICAS)
    cluster.gateways["gateway-0"].stop()
    waiting = stranded.begin("write", entry="late")
    assert other.call("write", entry="x", seconds=3) == "x"
    assert cluster.diaries("gateway-1") == ["x"]
    cluster.start("gateway-0")
    assert Response(waiting).last()["result"]["content"][0]["text"] == "late"


def test_a_new_replica_takes_a_share_and_moves_nobody_else(cluster):
    before = cluster.balancer.homes(200)
    cluster.grow()
    moved = [new for old, new in zip(before, cluster.balancer.homes(200)) if new != old]
    assert set(moved) == {"gateway-2"} and 35 < len(moved) < 100


def test_state_follows_a_user_who_has_moved_once_it_is_copied(cluster):
    before = cluster.balancer.homes(20)
    cluster.grow()
    number = cluster.balancer.homes(20).index("gateway-2")
    name, old = f"user-{number}", before[number]
    cluster.gateways[old].user("diary", cluster.key, {"X-User-Id": name}).call("write", entry="x")
    script = fenced_blocks("docs/deploy.md", "text", "More than one node")[0]
    run(["bash", "-ec", f"""
        set -o pipefail
        old() {{ unshare --mount sh -c '{cluster.within(old)[4]}' - "$@"; }}
        new() {{ unshare --mount sh -c '{cluster.within("gateway-2")[4]}' - "$@"; }}
        {script.replace("alice", name)}"""], check=True)
    assert cluster.user(name).call("write", entry="y") == "xy"
    assert cluster.diaries(old) == []
