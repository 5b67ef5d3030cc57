"""Published servers on the second day: repeated, changed, all updated, and beside other changes."""

import threading

import pytest
from artifacts import Layout, member, npm_package, static_server
from published import PROFILE, add, describe, forget_later, manifest, record, snapshot
from registries import PASSWORD, NpmRegistry
from support import paths, run, switchboard


def publish(layout, version):
    return layout.add("latest", [static_server("one"), static_server("two"),
                                 member("version", version)], Entrypoint=["/one"])


@pytest.fixture
def layout(tmp_path):
    made = Layout(tmp_path / "layout")
    publish(made, "1")
    return made


def test_a_published_server_is_added_once_and_set_keeps_its_program(host, layout):
    flags = [f"--image=oci:{layout.folder}:latest", "--state", "--", "word"]
    add(host, "tiny", *flags)
    before = snapshot()
    assert add(host, "tiny", *flags).stdout.startswith("Nothing changed")
    assert "plugin set" in add(host, "tiny", *flags, "more", check=False).stderr
    assert "plugin set" in add(host, "tiny", "--entry=/two", *flags, check=False).stderr
    assert snapshot() == before

    switchboard("plugin", "set", "tiny", "--", "other", "words", check=True)
    seen = describe("tiny")
    assert (seen["program"], seen["arguments"]) == ("/one", ["other", "words"])
    switchboard("plugin", "set", "tiny", "--entry=/two", "--env=A=1", check=True)
    seen = describe("tiny")
    assert (seen["program"], seen["arguments"]) == ("/two", ["other", "words"])
    assert seen["environment"]["A"] == "1" and "state = yes" in manifest("tiny").read_text()


def test_update_all_says_what_is_newer_and_goes_on_past_a_failure(host, layout, tmp_path):
    for name in "broken", "current":
        other = Layout(tmp_path / name)
        publish(other, "1")
        add(host, name, f"--image=oci:{other.folder}:latest")
    add(host, "tiny", f"--image=oci:{layout.folder}:latest")
    (tmp_path / "broken/index.json").unlink()
    digest, before = publish(layout, "2"), snapshot()
    current = (paths.PLUGINS / "current").resolve()

    done = switchboard("plugin", "update", "--all", "--dry-run")
    assert "Would update tiny" in done.stdout and digest in done.stdout
    assert "current is up to date" in done.stdout and snapshot() == before

    done = switchboard("plugin", "update", "--all")
    assert done.returncode == 1 and done.stderr.endswith("above: broken\n")
    assert describe("tiny", "/version")["file"] == "2"
    assert (paths.PLUGINS / "current").resolve() == current
    for flags in [], ["tiny", "--all"], ["--all", "--to=2"], ["--all", "--online-scripts"]:
        assert switchboard("plugin", "update", *flags).returncode == 2


@pytest.fixture
def stall(host, servers):
    """Starts a command, and returns once it waits for a registry that answers on a word."""
    registry = NpmRegistry("http://npm.example.com")
    registry.publish(npm_package(version="1.0.0"))
    asked, answer = threading.Event(), threading.Event()

    def slowly(exchange):
        asked.set()
        answer.wait(60)
        registry(exchange)

    def start(*arguments):
        asked.clear()
        answer.clear()
        command = host.spawn(["switchboard", *arguments])
        assert asked.wait(60)
        return command, answer.set

    servers.http("npm.example.com", slowly)
    host.write("/root/.npmrc", f"registry={registry.url}/\nfetch-retries=0\n"
                               f"//npm.example.com/:_authToken={PASSWORD}\n", mode=0o600)
    forget_later(host, "slow")
    yield start
    answer.set()


def test_a_slow_download_holds_up_no_other_change_and_overwrites_none(host, stall, layout):
    adding, answer = stall("plugin", "add", "slow", "--npm=tiny", f"--profile={PROFILE}")
    assert "waiting" not in add(host, "quick", f"--image=oci:{layout.folder}:latest").stderr
    answer()
    assert adding.wait() == 0 and record("slow")["version"] == "1.0.0"

    updating, answer = stall("plugin", "update", "slow")
    switchboard("plugin", "remove", "slow", check=True)
    add(host, "slow", f"--image=oci:{layout.folder}:latest")
    answer()
    assert "meanwhile" in updating.communicate()[1] and record("slow")["kind"] == "image"


def test_the_registrys_password_in_a_killed_download_goes_with_the_next_change(stall):
    adding, answer = stall("plugin", "add", "slow", "--npm=tiny", f"--profile={PROFILE}")
    adding.kill()
    adding.communicate()
    search = ["grep", "-rlF", PASSWORD, paths.PLUGINS]
    assert run(search).stdout != ""
    switchboard("secret", "remove", "slow", "ABSENT")
    assert run(search).stdout == ""
