"""`switchboard try` fetches a published server as `plugin add` does, and installs nothing."""

import json
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest
from artifacts import Layout, member, npm_package, static_server, wheel
from published import SLOW, snapshot
from registries import BASIC, PASSWORD, NpmRegistry, image_registry
from support import CALLER, OUTSIDER, Session, run, switchboard, wait_until


def leftovers():
    return list(Path("/var/tmp").glob("mcp-try-*"))


@pytest.fixture(autouse=True)
def nothing_stays():
    before = snapshot()
    yield
    assert snapshot() == before and not leftovers()


@pytest.fixture
def home(host):
    return host.folder(mode=0o700, owner=OUTSIDER)


def attempt(home, *words, user=OUTSIDER):
    return switchboard("try", *words, user=user, cwd=home, env={"HOME": str(home)}, timeout=SLOW)


def describe(home, *words, read="", **options):
    done = attempt(home, "describe", json.dumps({"read": read}), *words, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def image(host, **config):
    layout = Layout(host.folder() / "layout")
    closed = [member("closed", kind=b"5", mode=0o500), member("closed/data", "inside", mode=0)]
    layout.add("latest", [static_server(), *closed], Entrypoint=["/server"], **config)
    return layout


def test_an_author_tries_an_npm_package_whose_script_sees_nothing_of_theirs(host, servers, home):
    registry = NpmRegistry("http://npm.example.com")
    servers.http("npm.example.com", registry)
    host.write(home / ".npmrc", f"registry={registry.url}/\nfetch-retries=0\n"
                                f"//npm.example.com/:_authToken={PASSWORD}\n", owner=OUTSIDER)
    script = f"echo $WORD >made; cat {home}/.npmrc /registry/user.npmrc >>made; true"
    registry.publish(npm_package(scripts={"postinstall": script}))

    seen = describe(home, "--npm=tiny", "--script-env=WORD=built", "--env=MODE=quiet", "--yes",
                    "--", "--flag", read="/app/node_modules/tiny/made")

    assert (seen["arguments"], seen["file"]) == (["--flag"], "built\n")
    assert seen["environment"]["MODE"] == "quiet"


def test_a_recipe_fetches_its_package_and_runs_on_the_authors_own_node(host, home):
    host.write(home / "tiny.tgz", npm_package()[1], owner=OUTSIDER)
    host.write(home / "tiny.ini", "[recipe]\nnpm = ./tiny.tgz\narguments = {path}\n"
                                  "ignore_scripts = yes\n[env]\nMODE = loud\n", owner=OUTSIDER)
    node = home / "node/bin/node"
    node.parent.mkdir(parents=True)
    shutil.copy(shutil.which("node"), node)
    node.with_name("npm").symlink_to(Path(shutil.which("npm")).resolve())

    seen = describe(home, "--recipe=tiny.ini", "--read=/usr/share:/data", f"--runtime={node}")

    assert (seen["arguments"], seen["runtime"]) == (["/data"], str(node))
    assert seen["environment"]["MODE"] == "loud"


def test_an_author_tries_a_wheel(host, home):
    seen = describe(home, f"--python={wheel(host.folder())}")
    assert seen["program"] == "/app/venv/bin/tiny-server"


@pytest.mark.parametrize("user", [OUTSIDER, "root"])
def test_an_image_runs_with_its_own_settings_and_the_users_login(host, servers, home, user):
    layout = image(host, Cmd=["default"], WorkingDir="/work", Env=["A=1", "lower=2", "B=image"])
    servers.https("images.example.com", partial(image_registry, layout))
    host.write(home / ".docker/config.json",
               json.dumps({"auths": {"images.example.com": {"auth": BASIC}}}))
    host.write("/etc/containers/certs.d/other.example.com/client.key", "root's", mode=0o600)

    seen = describe(home, "--image=images.example.com/tiny", "--env=B=mine", read="/closed/data",
                    user=user)

    assert (seen["arguments"], seen["folder"], seen["file"]) == (["default"], "/work", "inside")
    assert seen["environment"].items() >= {"A": "1", "lower": "2", "B": "mine"}.items()


def test_the_download_is_the_authors_alone_and_goes_when_a_signal_ends_the_trial(host):
    command = ["switchboard", "try", "--stdio", f"--image=oci:{image(host).folder}:latest"]
    with Session(command, user=OUTSIDER) as session:
        session.initialize()
        folder, = leftovers()
        assert run(["ls", folder], user=CALLER).returncode != 0
        assert "registry" not in run(["ls", folder], user=OUTSIDER, check=True).stdout
        session.process.send_signal(signal.SIGTERM)
        wait_until(lambda: session.process.poll() is not None, "the trial's end")


def test_a_wrong_setting_is_refused_before_any_download(home):
    done = attempt(home, "--npm=tiny", "--limit=memory=much")
    assert done.returncode != 0 and "memory" in done.stderr and "downloading" not in done.stderr
    assert "--write=PATH" in attempt(home, "--recipe=git").stderr


def test_a_failed_download_says_so(host, home):
    host.write(home / "broken.whl", "no wheel")
    done = attempt(home, "--python=broken.whl")
    assert done.returncode != 0 and "broken.whl failed" in done.stderr


def test_another_users_recipe_cannot_name_the_authors_files(host, home):
    host.write(home / "private.tgz", npm_package()[1], owner=OUTSIDER)
    recipe = host.write(host.folder() / "a.ini", f"[recipe]\nnpm = {home}/private.tgz\n",
                        owner=CALLER)
    assert "name it yourself" in attempt(home, f"--recipe={recipe}").stderr
