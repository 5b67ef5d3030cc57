"""What the tests of install.sh and of the package both check."""

import grp
import hashlib
import pwd
import stat
from pathlib import Path

from plugins import open_meteo
from support import CALLER, OUTSIDER, ROOT, Servers, paths, run
from support.process import Result


def install_sh(*arguments: str, source: Path = ROOT, check: bool = True) -> Result:
    build = {"BUILD": paths.BUILD_NAME} if source == ROOT else {}
    return run([source / "install.sh", *arguments], env=build, check=check, timeout=900)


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
