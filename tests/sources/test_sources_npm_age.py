"""npm releases that are under three days old are held back."""

import json

import pytest
from artifacts import npm_package
from published import add, npm_registry, record, snapshot, update
from support import paths

OLD, YOUNG = 3.1, 2.9
FAST = "--ignore-scripts"


@pytest.fixture
def registry(host, servers):
    return npm_registry(host, servers)


def publish(registry, ages, name="tiny", **fields):
    for version, days in ages.items():
        registry.publish(npm_package(name, version, **fields), days_ago=days)


def installed(package="tiny"):
    folder = paths.PLUGINS / "tiny/app/node_modules" / package
    return json.loads((folder / "package.json").read_text())["version"]


def test_add_and_update_take_the_newest_old_release_of_each_package_and_say_so(host, registry):
    publish(registry, {"1.0.0": 30, "1.1.0": YOUNG}, "part", bin={})
    publish(registry, {"1.0.0": 30, "1.1.0": YOUNG}, "extra", bin={})
    publish(registry, {"1.0.0": 30, "9.0.0": 20, "1.1.0": OLD, "1.2.0": YOUNG},
            dependencies={"part": "^1"})
    said = add(host, "tiny", "--npm=tiny", "--with=extra@^1", FAST).stderr
    assert [installed(name) for name in ("tiny", "part", "extra")] == ["1.1.0", "1.0.0", "1.0.0"]
    assert "tiny@1.1.0, the newest release that is at least 3 days old" in said
    assert "--npm=tiny@1.2.0" in said and record("tiny")["reference"] == "tiny"

    publish(registry, {"1.2.0": OLD, "1.3.0": YOUNG})
    assert "at least 3 days old" in update("tiny").stderr
    assert installed() == "1.2.0"


def test_a_named_version_is_taken_and_no_update_goes_back_unless_it_is_withdrawn(host, registry):
    publish(registry, {"1.0.0": 30, "1.1.0": 1.99, "1.2.0": 1}, "part", bin={})
    publish(registry, {"1.0.0": 30, "2.0.0": 2, "2.1.0": 1}, dependencies={"part": "^1"})
    add(host, "tiny", "--npm=tiny@2.0.0", FAST)
    assert (installed(), installed("part")) == ("2.0.0", "1.1.0")
    assert "keeping tiny@2.0.0" in update("tiny").stderr
    assert installed() == "2.0.0"

    del registry.versions["tiny"]["2.0.0"]
    update("tiny")
    assert installed() == "1.0.0"


def test_a_package_with_no_old_release_must_be_named(host, registry):
    publish(registry, {"1.0.0": YOUNG})
    before = snapshot()
    done = add(host, "tiny", "--npm=tiny", FAST, check=False)
    assert done.returncode == 1 and "name one: tiny@1.0.0" in done.stderr
    assert snapshot() == before
    add(host, "tiny", "--npm=tiny@1.0.0", FAST)
    assert "up to date" in update("tiny", "--dry-run").stdout


def test_a_tarballs_young_dependency_needs_the_administrators_own_date(host, registry):
    publish(registry, {"1.0.0": YOUNG}, "part", bin={})
    tarball = host.folder() / "tiny.tgz"
    tarball.write_bytes(npm_package(dependencies={"part": "^1"})[1])
    done = add(host, "tiny", f"--npm={tarball}", FAST, check=False)
    assert done.returncode == 1 and "npm_config_before=" in done.stderr
    done = add(host, "tiny", f"--npm={tarball}", FAST, env={"npm_config_before": "2999-01-01"})
    assert installed("part") == "1.0.0" and "your npm settings decide" in done.stderr


def test_a_registry_without_dates_is_not_said_to_have_an_old_release(host, registry):
    publish(registry, {"1.0.0": None, "1.1.0": None})
    said = add(host, "tiny", "--npm=tiny", FAST).stderr
    assert installed() == "1.1.0"
    assert "gives it no date" in said and "at least 3 days" not in said
