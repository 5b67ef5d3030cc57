"""What the tests of install.sh and of the package both check."""

import grp
import hashlib
import pwd
import shutil
import stat
import threading
from collections.abc import Callable
from pathlib import Path

import pytest
from plugins import open_meteo
from support import CALLER, OUTSIDER, ROOT, Servers, paths, run, wait_until
from support.process import Result

# The earlier releases' sources, built. Only from the last is an upgrade tested beside launches.
RELEASES = {version: paths.BUILD / f"tests/release-{version}" for version in ("0.2.0", "0.1.0")}
LAST_VERSION, LAST_RELEASE = next(iter(RELEASES.items()))
LAST_PACKAGE = paths.CACHE / f"release-{LAST_VERSION}.deb"
needs_release = pytest.mark.skipif(
    not all(source.exists() for source in RELEASES.values()),
    reason="this checkout's history lacks the commit of an earlier release")


class Launches:
    """Launches without a pause, from before the block until after it. `weather` has the proxy."""

    def __init__(self, launcher: Path = paths.LAUNCHER) -> None:
        self._launcher = launcher
        self.failures: list[str] = []
        self._rounds = 0
        self._ended = False
        self._thread = threading.Thread(target=self._repeat)

    def __enter__(self) -> "Launches":
        self._thread.start()
        self.await_more()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.await_more()
        finally:
            self._ended = True
            self._thread.join()

    def await_more(self) -> None:
        wanted = self._rounds + 2
        wait_until(lambda: self._rounds >= wanted, "further launches")

    def _repeat(self) -> None:
        while not self._ended:
            for plugin in ("hash", "weather"):
                try:
                    run([self._launcher, "--profile=external", f"--plugin={plugin}"], user=CALLER,
                        check=True)
                except (AssertionError, OSError) as failure:
                    self.failures.append(str(failure))
            self._rounds += 1


def install_sh(*arguments: str, source: Path = ROOT, check: bool = True) -> Result:
    build = {"BUILD": paths.BUILD_NAME} if source == ROOT else {}
    return run([source / "install.sh", *arguments], env=build, check=check, timeout=900)


def copy_built_checkout(target: Path) -> None:
    """Copies what install.sh needs, and with it what saves it from compiling."""
    def ignoring(*names: str) -> Callable[[str, list[str]], set[str]]:
        return lambda folder, _: set(names) if Path(folder) in (ROOT, paths.BUILD) else set()

    shutil.copytree(ROOT, target, ignore=ignoring(".git", "tests", "build"), dirs_exist_ok=True)
    shutil.copytree(paths.BUILD, target / "build", symlinks=True, ignore=ignoring(
        "tests", "sanitized", "asan", "fuzzed", "deb", "clang", "aarch64", "mypy"))


def call(profile: str, plugin: str, tool: str, arguments: str, user: str = CALLER) -> Result:
    return run(["chatserver-shim", "call", f"--profile={profile}", f"--plugin={plugin}", tool,
                arguments], user=user)


def assert_main_job_works(servers: Servers) -> None:
    for profile in ("disconnected", "local", "external"):
        done = call(profile, "hash", "sha256", '{"text": "é"}')
        assert hashlib.sha256("é".encode()).hexdigest() in done.stdout, done.stderr
    assert call("disconnected", "hash", "sha256", '{"text": ""}', user=OUTSIDER).returncode != 0
    with Servers(servers.dns, servers.authority) as service:
        service.https(open_meteo.HOST, open_meteo.handle)
        done = call("external", "weather", "get_forecast", '{"latitude": 1, "longitude": 2}')
    assert "12.3 °C" in done.stdout, done.stderr


def ownership(path: Path) -> str:
    """For instance "root:root 755"."""
    status = path.stat()
    owner, group = pwd.getpwuid(status.st_uid).pw_name, grp.getgrgid(status.st_gid).gr_name
    return f"{owner}:{group} {stat.S_IMODE(status.st_mode):o}"


def has_rules() -> bool:
    return any("MCP-" in run([tool, "-S"], check=True).stdout for tool in ("iptables", "ip6tables"))


def enabled_units() -> list[str]:
    wanted = Path("/etc/systemd/system/multi-user.target.wants")
    return sorted(link.suffix for link in wanted.glob("mcp-switchboard-firewall.*"))


def assert_purged() -> None:
    assert not has_rules() and not enabled_units()
    assert not paths.POLICY.exists() and not paths.VARIABLE.exists()
    names = [user.pw_name for user in pwd.getpwall()] + [group.gr_name for group in grp.getgrall()]
    assert not {"mcp-callers", "mcp-disconnected", "mcp-local", "mcp-external"} & set(names)
