"""The package's upgrade from the last release. A world launches far more often than the guest."""

from pathlib import Path

import pytest
from install.installed import LAST_PACKAGE, LAST_VERSION, Launches, install_sh, needs_release
from support import BUILD, CALLER, paths, run

pytestmark = needs_release

LAUNCHER = Path("/usr/bin/launcher")
PACKAGE = BUILD / "tests/guest/mcp-switchboard.deb"


def dpkg(*arguments):
    run(["dpkg", "--no-triggers", *arguments], timeout=240, check=True)


@pytest.fixture
def old_package():
    if not PACKAGE.exists():
        pytest.skip("the packages are built for the guest, and so on x86-64 alone")
    install_sh("--purge")
    dpkg("--install", LAST_PACKAGE)
    run(["gpasswd", "--add", CALLER, "mcp-callers"], check=True)
    yield
    dpkg("--purge", "mcp-switchboard")
    left = run(["find", "/usr/bin", "/usr/libexec", "-name", "*launcher.new", "-o",
                "-name", "mcp-switchboard", "-o", "-path", LAUNCHER]).stdout
    diversions = run(["dpkg-divert", "--list"]).stdout
    examples = list(paths.PLUGINS.glob("*.so"))
    install_sh(f"--caller={CALLER}")
    assert left == "" and examples == [] and "mcp-switchboard" not in diversions


def test_no_launch_fails_while_the_package_is_upgraded(old_package):
    with Launches(LAUNCHER) as launches:
        dpkg("--unpack", PACKAGE)
        launches.await_more()
        assert LAST_VERSION in run([LAUNCHER, "--version"]).stdout
        dpkg("--configure", "mcp-switchboard")
        assert LAST_VERSION not in run([LAUNCHER, "--version"], check=True).stdout
        dpkg("--install", PACKAGE)
    assert launches.failures == []
    assert not list(Path("/usr/libexec/mcp-switchboard").glob(f"{LAST_VERSION}-*/supervisor"))


def test_an_upgrade_that_was_only_unpacked_can_be_purged(old_package):
    dpkg("--unpack", PACKAGE)
    assert "mcp-switchboard" in run(["dpkg-divert", "--list"]).stdout
