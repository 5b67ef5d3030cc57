"""The product away from this checkout: from a clone, and from the package that a clone builds."""

import shutil
from pathlib import Path

import pytest
from install.installed import (Launches, assert_main_job_works, assert_purged, enabled_units,
                               has_rules, install_sh, ownership)
from support import CALLER, ROOT, paths, run

pytestmark = pytest.mark.timeout(1200)

LAUNCHER = Path("/usr/bin/launcher")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A repository that holds what `git add` would take from the checkout as it is now."""
    repository = tmp_path_factory.mktemp("origin")
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=Test",
           "-c", "user.email=test@example.com"]
    run(["git", "init", "--bare", repository], check=True)
    run([*git, "add", "--all"], cwd=ROOT, check=True)
    run([*git, "commit", "--message=Snapshot"], cwd=ROOT, check=True)
    return f"file://{repository}"


@pytest.fixture(scope="module")
def packages(url, tmp_path_factory):
    clone = tmp_path_factory.mktemp("packaging") / "clone"
    run(["git", "clone", url, clone], check=True)
    run(["make", "deb"], cwd=clone, timeout=900, check=True,
        env={"DEB_BUILD_OPTIONS": "noautodbgsym", "DPKG_DEB_COMPRESSOR_LEVEL": "1"})
    assert run(["git", "status", "--porcelain"], cwd=clone, check=True).stdout == ""
    built = tmp_path_factory.mktemp("packages")
    for package in (clone / "build/deb").glob("*.deb"):
        shutil.move(package, built)
    shutil.rmtree(clone)
    return sorted(built.iterdir())


@pytest.fixture
def new_machine():
    install_sh("--purge")
    yield
    run(["dpkg", "--purge", "mcp-switchboard", "libchatshim-dev", "libchatshim0"], timeout=240)
    install_sh("--purge")
    install_sh(f"--caller={CALLER}")


def dpkg(*arguments):
    run(["dpkg", "--force-unsafe-io", "--no-triggers", *arguments], timeout=240, check=True)


def test_the_main_job_runs_from_a_clone_that_is_then_deleted(url, new_machine, servers, tmp_path):
    clone = tmp_path / "a clone"
    run(["git", "clone", url, clone], check=True)
    install_sh(f"--caller={CALLER}", source=clone)
    shutil.rmtree(clone)
    assert_main_job_works(servers)


def test_the_packages_are_lintian_clean(packages):
    run(["lintian", "--allow-root", "--fail-on=error,warning", *packages], timeout=600, check=True)


def test_the_package_installs_upgrades_and_purges(packages, new_machine, servers):
    [main] = [path for path in packages if path.name.startswith("mcp-switchboard_")]
    dpkg("--install", main)
    run(["usermod", "--append", "--groups", "mcp-callers", CALLER], check=True)
    assert ownership(LAUNCHER) == "root:mcp-callers 4750"
    assert enabled_units() == [".path", ".service"]
    assert_main_job_works(servers)

    profile, state = paths.PROFILES / "external.ini", paths.STATE / "kept"
    edited = profile.read_text() + "; the administrator's remark\n"
    profile.write_text(edited)
    state.touch()
    with Launches(LAUNCHER) as launches:
        dpkg("--unpack", main)
        assert ownership(LAUNCHER) == "root:mcp-callers 4750" and has_rules()
        dpkg("--configure", "mcp-switchboard")
    assert launches.failures == []
    assert "mcp-switchboard" not in run(["dpkg-divert", "--list"]).stdout
    assert ownership(LAUNCHER) == "root:mcp-callers 4750"
    assert profile.read_text() == edited
    assert_main_job_works(servers)

    dpkg("--remove", "mcp-switchboard")
    assert not LAUNCHER.exists() and not has_rules() and not enabled_units()
    assert profile.read_text() == edited and state.exists()

    shutil.rmtree(paths.PLUGINS / ".store", ignore_errors=True)
    (paths.PLUGINS / ".store").mkdir()
    dpkg("--purge", "mcp-switchboard")
    assert_purged()
    assert not paths.PLUGINS.exists(), list(paths.PLUGINS.iterdir())
    assert "launcher" not in run(["dpkg-statoverride", "--list"]).stdout


def test_the_library_packages_build_a_client(packages, new_machine, tmp_path):
    dpkg("--install", *(path for path in packages if path.name.startswith("libchatshim")))
    flags = run(["pkg-config", "--cflags", "--libs", "chatshim"], check=True).stdout.split()
    run(["cc", "-x", "c", "-", "-o", tmp_path / "client", "-Wl,--no-as-needed", *flags],
        input="#include <chatshim.h>\nint main(void) { return 0; }\n", check=True)
    assert "libchatshim.so.0 => /" in run(["ldd", tmp_path / "client"], check=True).stdout
