"""The image, its entry point and the ways to add plugins to it, under Podman on this host."""

import hashlib
import json
import re
import shlex
import shutil

import pytest
from containers import (CAPABILITIES, IMAGE, SECCOMP, SLOW, Container, confinement, engine, podman)
from published import npm_registry
from support import ROOT, fenced_blocks, paths, run, wait_until

pytestmark = pytest.mark.timeout(SLOW)

PAGE = "docs/deploy.md"
MINE = "localhost/my-gateway"
# A build has no setting for this in containers.conf.
BUILDING = ["--network=host", "--runtime-flag=cgroup-manager=disabled"]
KILL_KEEPER = "kill -KILL $(grep -lx keeper /proc/[0-9]*/comm | cut -d/ -f3)"
# All that the container is given something for, with no look at what it has.
DUTIES = """
    switchboard firewall apply
    mkfifo /tmp/in /tmp/out
    setpriv --reuid=mcp-gateway --regid=mcp-gateway --init-groups \
        launcher --profile=external --plugin=keep </tmp/in >/tmp/out &
    exec 3>/tmp/in 4</tmp/out
    read -r ready <&4
    switchboard ps | grep keep
    switchboard doctor | grep '^ok  *firewall'
    kill $!; wait
    switchboard state remove keep
"""


def client(plugin):
    return {"clients/chat.ini": f"[client]\nplugins = {plugin}\nuser = header:X-User-Id\n"
                                f"key_sha256 = {hashlib.sha256(b'the-key').hexdigest()}\n"}


@pytest.fixture(scope="module", autouse=True)
def loaded(module_host):
    with engine(module_host):
        yield


@pytest.fixture
def container(host):
    return Container(host)


@pytest.fixture(scope="module")
def with_diary(module_host, loaded):
    folder = module_host.folder()
    (folder / "diary").mkdir()
    shutil.copy(ROOT / "tests/support/diary.py", folder / "diary")
    (folder / "Dockerfile").write_text(fenced_blocks(PAGE, "dockerfile")[0] + (
        "RUN switchboard plugin add keep /tmp/diary --profile=external --state "
        "-- /bin/sh -c 'touch /state/file; echo ready; cat'\n"))
    podman("build", *BUILDING, "--tag=localhost/diary", folder)
    return "localhost/diary"


def test_it_serves_without_root_and_the_launcher_is_the_only_way_back(container):
    container.configure(client("hash:disconnected"))
    container.create()
    container.start()
    alice = container.user("hash", "the-key", {"X-User-Id": "alice"})
    assert alice.call("sha256", text="abc") == hashlib.sha256(b"abc").hexdigest()
    for name in "switchboard-gat", "gateway-server":
        status = container.inside(f"cat $(grep -lx {name} /proc/[0-9]*/comm | sed s/comm/status/)")
        assert "Uid:\t870\t870\t870\t870" in status and "CapEff:\t0000000000000000" in status
    assert container.inside("find / -xdev -perm /6000 -type f") == "/usr/bin/launcher\n"


def test_state_outlives_the_container_and_a_stop_lets_a_call_finish(container, with_diary):
    container.configure(client("diary"))
    alice, bob = (container.user("diary", "the-key", {"X-User-Id": name}) for name in "ab")
    container.create(with_diary)
    container.start()
    call = alice.begin("write", entry="a", seconds=2)
    wait_until(lambda: list(container.volume.rglob("diary/*/*/diary")))
    assert container.stop() == 0
    assert b'"text":"a"' in call.getresponse().read().replace(b" ", b"")
    container.create(with_diary)
    container.start()
    assert [user.call("write", entry="b") for user in (alice, bob)] == ["ab", "b"]


def test_config_is_followed_at_each_start_and_its_secrets_are_roots(container):
    container.configure({**client("hash:disconnected"), "secrets/hash.env": "TOKEN=hush\n",
                         "profiles/local.ini": "[profile]\nuser = mcp-local\nnetwork = none\n"})
    alice = container.user("hash", "the-key", {"X-User-Id": "alice"})
    network = "grep ^network /etc/mcp-switchboard/profiles/local.ini"
    container.create()
    container.start()
    assert alice.request("tools/list").status == 200
    assert container.inside(network) == "network = none\n"
    assert "is ignored" not in container.log and "nothing answers" not in container.log
    assert container.inside("stat -Lc %U:%a /etc/mcp-switchboard/secrets/hash.env") == "root:600\n"
    container.stop()
    for name in "clients/chat.ini", "profiles/local.ini":
        (container.config / name).unlink()
    container.start()
    assert alice.request("tools/list").status == 401
    assert container.inside(network) == "network = local\n"


@pytest.mark.parametrize("name", ["clients/chat.ini", "secrets/hash.env"])
def test_config_displaces_no_key_that_could_come_back(container, host, name):
    volume = host.write(host.folder() / name, "; the old key\n", mode=0o600).parent
    container.configure({name: "; the new key\n"})
    container.create(flags=[*confinement(), f"--volume={volume}:{paths.POLICY / volume.name}"])
    assert f"both /config/{name} and" in container.refusal()


def test_a_secret_that_is_rotated_in_config_takes_effect_without_a_restart(container):
    container.configure({"secrets/hash.env": "TOKEN=old\n", "secrets/other.env": "TOKEN=same\n",
                         "secrets/emptied.env": "TOKEN=kept\n", "secrets/gone.env": "TOKEN=too\n"})
    container.create()
    container.start()

    def in_secrets(script):
        return container.inside(f"cd /etc/mcp-switchboard/secrets; {script}")

    untouched = "stat -Lc '%i %z' other.env emptied.env gone.env"
    before = in_secrets(untouched)
    (container.config / "secrets/emptied.env").write_text("")
    (container.config / "secrets/gone.env").unlink()
    (container.config / "secrets/hash.env").write_text("TOKEN=in-place\n")
    wait_until(lambda: "hash.env has changed" in container.log, timeout=30)
    assert in_secrets("cat hash.env") == "TOKEN=in-place\n"

    shutil.copytree(container.config / "..2026", container.config / "..2027")
    (container.config / "..2027/secrets/hash.env").write_text("TOKEN=linked\n")
    (container.config / "..new").symlink_to("..2027")
    (container.config / "..new").rename(container.config / "..data")
    wait_until(lambda: container.log.count("hash.env has changed") == 2, timeout=30)
    assert in_secrets("cat hash.env; stat -Lc '%U %a' hash.env") == "TOKEN=linked\nroot 600\n"
    assert in_secrets(untouched) == before
    assert container.stop() == 0


def test_a_closed_manifest_and_a_clients_secret_are_for_the_gateway_alone(container):
    manifest = "[plugin]\nprofiles = disconnected\ncommand = /bin/cat\n"
    files = {"plugins/open.ini": manifest, "plugins/closed.ini": manifest, "clients/a.key": "x"}
    container.configure(files)
    (container.config / "plugins/closed.ini").chmod(0o600)
    container.create()
    container.start()
    assert container.inside(f"cd {paths.POLICY}; stat -Lc %G:%a {' '.join(files)}").split() == [
        "root:644", "mcp-gateway:640", "mcp-gateway:640"]


def test_a_link_in_config_that_leads_nowhere_is_refused(container):
    (container.config / "gateway.ini").symlink_to("/srv/on/the/host")
    container.create()
    assert "/config/gateway.ini" in container.refusal()


def test_a_lost_keeper_is_replaced_or_else_the_container_stops(container):
    container.create()
    container.start()
    container.inside(KILL_KEEPER)
    wait_until(lambda: "the keeper of the second wall has ended" in container.log)
    wait_until(lambda: "both walls" in container.inside("switchboard doctor || true"))
    podman("exec", "gateway", "sh", "-c",
           f"echo nonsense >/etc/mcp-switchboard/profiles/local.ini; {KILL_KEEPER}", check=False)
    assert container.wait() == 1 and "cannot be put up again" in container.log


def test_it_does_not_serve_behind_one_wall(container):
    keeper = podman("run", "--rm", "--network=none", IMAGE, "sh", "-c",
                    "echo /usr/libexec/mcp-switchboard/*/keeper").stdout.strip()
    container.create(flags=[*confinement(), f"--volume=/bin/false:{keeper}:ro"])
    assert "wall" in container.refusal()


@pytest.mark.parametrize("flag, cause", [
    ("--security-opt=no-new-privileges", "no-new-privileges"), ("--read-only", "writable"),
    ("--user=870", "as root")])
def test_a_setting_that_cannot_work_is_named(container, flag, cause):
    container.create(flags=[*confinement(), flag])
    assert cause in container.refusal()


def does_its_duties(image, flags):
    return podman("run", "--rm", "--network=none", *flags, image, "timeout", "--signal=KILL", "60",
                  "sh", "-ec", DUTIES, check=False).returncode == 0


def test_the_compose_files_capabilities_and_filter_are_enough(with_diary):
    assert does_its_duties(with_diary, confinement())


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_each_capability_is_needed_and_its_lack_is_named(container, with_diary, capability):
    assert not does_its_duties(with_diary, confinement(without=capability))
    container.create(flags=confinement(without=capability))
    assert f"--cap-add={capability}" in container.refusal()


def test_each_call_that_the_filter_allows_for_making_jails_is_needed(with_diary, tmp_path):
    profile = json.loads(SECCOMP.read_text())
    calls = profile["syscalls"][0]["names"]
    assert f"the {len(calls)} calls that make a jail" in (ROOT / PAGE).read_text()
    needless = []
    for call in calls:
        profile["syscalls"][0]["names"] = [other for other in calls if other != call]
        (tmp_path / "seccomp.json").write_text(json.dumps(profile))
        if does_its_duties(with_diary, confinement(seccomp=tmp_path / "seccomp.json")):
            needless.append(call)
    assert needless == []


def test_a_jail_has_its_limit_on_memory_there():
    hog = """
        printf '[plugin]\nprofiles = disconnected\ncommand = /usr/bin/python3 -c "%s"\n%b' \
            'import time; held = bytes([1]) * (100 << 20); time.sleep(2)' \
            "[limits]\nmemory = $0\n" >/etc/mcp-switchboard/plugins/hog.ini
        sleep 3 | launcher --profile=disconnected --plugin=hog"""
    assert [podman("run", "--rm", "--network=none", *confinement(), IMAGE, "sh", "-c", hog, limit,
                   check=False).returncode for limit in ("50M", "200M")] == [137, 0]


@pytest.fixture
def registry(host, servers):
    """The flags with which a container finds the reference servers at a registry of ours."""
    npm_registry(host, servers).publish_real_packages()
    return ["--volume=/root/.npmrc:/root/.npmrc:ro"]


def assert_remembers(container):
    container.configure(client("memory"))
    container.create(MINE)
    container.start()
    alice = container.user("memory", "the-key", {"X-User-Id": "alice"})
    alice.call("create_entities", entities=[{"name": "Ada", "entityType": "x", "observations": []}])
    [kept] = container.volume.rglob("memory.jsonl")
    assert "Ada" in kept.read_text()


def test_a_recipe_is_added_in_a_build_that_may_make_jails(container, registry, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/Dockerfile").write_text(fenced_blocks(PAGE, "dockerfile")[1])
    shutil.copy(SECCOMP, tmp_path)
    [command] = fenced_blocks(PAGE, "text", "Published servers")
    words = [word for word in shlex.split(command.replace("\\\n", "")) if "apparmor" not in word]
    run([*words[1:-1], *BUILDING, *registry, words[-1]], cwd=tmp_path, check=True, timeout=SLOW)
    assert_remembers(container)


def test_a_package_is_added_in_a_build_that_may_make_none(container, registry, tmp_path):
    profile = json.loads(SECCOMP.read_text())
    profile["syscalls"][0]["names"] = []
    (tmp_path / "seccomp.json").write_text(json.dumps(profile))
    (tmp_path / "Dockerfile").write_text(fenced_blocks(PAGE, "dockerfile")[2])
    podman("build", *BUILDING, *registry, f"--security-opt=seccomp={tmp_path}/seccomp.json",
           f"--tag={MINE}", tmp_path)
    assert_remembers(container)


def test_a_recipe_is_added_in_a_running_container_that_is_then_kept(container, registry):
    podman("run", "--detach", "--name=gateway", "--network=host", *confinement(), *registry,
           f"--volume={container.config}:/config:ro", IMAGE, "sleep", "infinity")
    container.inside("switchboard plugin add memory --recipe=memory")
    # Unlike the page's container, this one has a command, which the image would keep.
    podman("commit", '--change=CMD=["--listen=0.0.0.0:8700"]', "gateway", MINE)
    assert_remembers(container)


def test_the_containerfile_builds_an_image_that_serves(container):
    run(["bash", "-o", "pipefail", "-c", f"tar -C {paths.CACHE}/image-base/root -c . | "
         "podman import --change=ENV=PATH=/usr/sbin:/usr/bin - localhost/base"],
        check=True, timeout=SLOW)
    podman("build", *BUILDING, "--layers=false", "--file=deploy/Containerfile",
           "--build-arg=BASE=localhost/base", f"--tag={MINE}", ROOT)
    container.configure(client("hash:disconnected"))
    container.create(MINE)
    container.start()
    alice = container.user("hash", "the-key", {"X-User-Id": "alice"})
    assert alice.call("sha256", text="abc") == hashlib.sha256(b"abc").hexdigest()


def test_the_page_and_the_compose_file_give_the_same_capabilities():
    rows = (ROOT / PAGE).read_text().split("## What the container is given")[1]
    settings = " ".join(re.findall(r"^\| (.*?) \|", rows.split("\n## ")[0], re.MULTILINE))
    assert re.findall(r"`([A-Z_]+)`", settings) == CAPABILITIES
    assert f"--cap-add={','.join(CAPABILITIES)} " in fenced_blocks(PAGE, "sh", "With Podman")[0]
