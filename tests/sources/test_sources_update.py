"""switchboard plugin update"""

import os
import random
import signal

import pytest
from artifacts import Layout, member, npm_package, static_server
from published import (PROFILE, add, describe, described, manifest, npm_registry, record, snapshot,
                       update)
from support import CALLER, Session, launcher, paths, run, switchboard, wait_until

VERSION_FILE = "/app/node_modules/tiny/version"


@pytest.fixture
def layout(host, tmp_path):
    """Version 1 of an image, installed as `tiny`."""
    made = Layout(tmp_path / "layout")
    made.add("1", [static_server("one"), member("version", "1")], Entrypoint=["/one"],
             Cmd=["old"], WorkingDir="/old",
             Env=["FOLLOWS=1", "EDITED=1", "GOES=1", "lower=1", "lower_goes=1"])
    add(host, "tiny", f"--image=oci:{made.folder}:1")
    return made


def add_second(layout, *more):
    return layout.add("2", [static_server("two"), member("version", "2"), *more],
                      Entrypoint=["/two", "serve"], Cmd=["new"],
                      Env=["FOLLOWS=2", "EDITED=2", "COMES=2", "lower=2"])


def test_an_update_keeps_manifest_secrets_and_state_and_a_running_jails_files(host, servers):
    registry = npm_registry(host, servers)
    for version in ("1.0.0", "1.5.0", "2.0.0"):
        registry.publish(npm_package(version=version))
    add(host, "tiny", "--npm=tiny@1.0.0", "--state", "--", "word")
    host.secrets("tiny", "TOKEN=mine\n")
    manifest("tiny").write_text(manifest("tiny").read_text() + "; my remark\n")
    text, old = manifest("tiny").read_text(), (paths.PLUGINS / "tiny").resolve()

    with Session(launcher(PROFILE, "tiny")) as running:
        running.initialize()
        (next(paths.STATE.glob("*/tiny/*/*")) / "memory").write_text("kept")
        done = update("tiny")
        assert described(running, VERSION_FILE)["file"] == "1.0.0"
        running.close()

    assert "tiny@2.0.0 (was 1.0.0)" in done.stdout
    assert manifest("tiny").read_text() == text
    assert describe("tiny", VERSION_FILE)["file"] == "2.0.0"
    seen = describe("tiny", "/state/memory")
    assert (seen["file"], seen["environment"]["TOKEN"]) == ("kept", "mine")

    update("tiny", "--to=1.5.0")
    assert describe("tiny", VERSION_FILE)["file"] == "1.5.0"
    assert not old.exists()


def test_a_store_that_was_moved_to_another_disk_is_updated_too(host, layout):
    store, moved = paths.PLUGINS / ".store", host.folder("/opt/elsewhere") / "store"
    store.rename(moved)
    host.callback(moved.rename, store)
    store.symlink_to(moved)
    host.callback(store.unlink)
    add_second(layout)

    update("tiny", "--to=2")

    assert describe("tiny", "/version")["file"] == "2"


def test_an_images_new_settings_arrive_and_the_administrators_edits_stay(layout):
    digest = add_second(layout)
    text = manifest("tiny").read_text().replace("EDITED = 1", "EDITED = mine")
    text = text.replace("FOLLOWS = 1", "follows = 1 ; my remark") + "[limits]\nmemory = 1G"
    manifest("tiny").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    manifest("tiny").chmod(0o600)

    done = update("tiny", "--to=2")

    seen = describe("tiny")
    assert (seen["program"], seen["arguments"], seen["folder"]) == ("/two", ["serve", "new"], "/")
    names = ["FOLLOWS", "EDITED", "GOES", "COMES", "lower", "lower_goes"]
    assert [seen["environment"].get(name) for name in names] == ["2", "mine", None, "2", "2", None]
    assert "keeping your EDITED" in done.stderr and digest in done.stdout
    text = manifest("tiny").read_bytes().decode()
    assert "follows = 2 ; my remark\r\n" in text and "memory = 1G" in text
    assert "rootfs = /opt/plugins/tiny/rootfs\r\n" in text
    assert manifest("tiny").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command, expected", [
    ("/one 'my own'", "/two serve \"my own\""),
    ("/wrapper /one old", "/wrapper /two serve new"),
    ("/entirely mine", "/entirely mine"),
])
def test_an_edited_command_keeps_the_administrators_words(layout, command, expected):
    add_second(layout)
    manifest("tiny").write_text(manifest("tiny").read_text().replace("/one old", command))

    update("tiny", f"--image=oci:{layout.folder}:2")

    assert f"command = {expected}\n" in manifest("tiny").read_text()


def test_a_failed_update_leaves_the_old_version(layout):
    add_second(layout)
    before = snapshot()

    for flags in (["--to=3"], ["--to=sha256:" + "0" * 64], ["--npm=tiny"]):
        assert update("tiny", *flags, check=False).returncode == 1

    assert snapshot() == before
    assert describe("tiny", "/version")["file"] == "1"


def test_a_pinned_digest_moves_only_to_one_that_is_named(host, layout):
    update("tiny", f"--image=oci:{layout.folder}:1@{record('tiny')['version']}")
    moved = layout.add("1", [static_server("one")], Entrypoint=["/one"])

    assert "is pinned to" in update("tiny", check=False).stderr
    update("tiny", f"--to={moved}")
    assert record("tiny")["version"] == moved


def test_a_full_disk_leaves_the_old_version(host, tmp_path):
    store = host.folder(paths.PLUGINS / ".store")
    run(["mount", "-t", "tmpfs", "-o", "size=24m,mode=755", "small", store], check=True)
    host.callback(run, ["umount", store])
    layout = Layout(tmp_path / "layout")
    layout.add("1", [static_server(), member("version", "1")], Cmd=["/server"])
    add_second(layout, member("large", random.Random(1).randbytes(1024) * 32 * 1024))
    add(host, "tiny", f"--image=oci:{layout.folder}:1")
    before = snapshot()

    done = update("tiny", "--to=2", check=False)

    assert done.returncode == 1 and "is full" in done.stderr
    assert snapshot() == before
    assert describe("tiny", "/version")["file"] == "1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_update_shows_progress_and_leaves_the_old_version(
        host, layout, servers, number):
    asked = []
    servers.tcp("127.0.0.1", 5000, lambda connection: asked.append(connection.dup()))
    before = snapshot()
    started = host.spawn(["switchboard", "plugin", "update", "tiny", "--image=localhost:5000/tiny"],
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert "tiny: looking up" in started.stderr.readline()
    wait_until(lambda: asked, "the download to start")

    started.send_signal(number)

    assert started.wait(60) == -number
    wait_until(lambda: run(["pgrep", "-u", "mcp-installer"]).returncode == 1, "the jail to end")
    assert describe("tiny", "/version")["file"] == "1"
    if number == signal.SIGKILL:
        update("tiny", "--to=missing", check=False)
    assert snapshot() == before


def test_a_crash_between_the_link_and_the_manifest_leaves_a_whole_version(layout):
    """Kills the command at each rename of the switch in turn."""
    add_second(layout)
    versions = []
    while "2" not in versions:
        assert len(versions) < 8
        run(["strace", "-o/dev/null", "-etrace=renameat2",
             f"-einject=renameat2:signal=KILL:when={len(versions) + 1}",
             "switchboard", "plugin", "update", "tiny", "--to=2"])
        seen = describe("tiny", "/version")
        assert seen["environment"]["FOLLOWS"] == seen["file"]
        versions.append(seen["file"])
    assert versions.count("1") >= 3
    assert os.readlink(paths.PLUGINS / "tiny").startswith(".store/")


def test_only_root_updates_and_only_what_was_published(host):
    name = host.shell_plugin("true")

    assert "root" in switchboard("plugin", "update", name, user=CALLER).stderr
    assert "does not run files from --npm" in update(name, check=False).stderr
    assert "no plugin is called" in update("missing", check=False).stderr
