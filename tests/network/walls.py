"""Hosts with only one of the firewall's two walls, and a look at the second."""

import os
import re
from pathlib import Path

from support import CALLER, Host, paths, run, switchboard
from support.jails import statuses
from support.process import launcher


def without_second_wall(host: Host) -> None:
    """Makes this a host on which the keeper cannot start."""
    host.callback(switchboard, "firewall", "apply", check=True)
    switchboard("firewall", "remove", check=True)
    host.write(paths.LIBEXEC / "keeper", "#!/bin/sh\necho no nf_tables >&2; exit 1\n", mode=0o755)
    switchboard("firewall", "apply", check=True)
    assert not tables()


def without_first_wall(host: Host) -> None:
    """Makes this a host on which the iptables rules are gone as soon as they are applied."""
    host.callback(switchboard, "firewall", "apply", check=True)
    for tool in ("iptables", "ip6tables"):
        host.write(f"/usr/sbin/{tool}-restore", "#!/bin/sh\n", mode=0o755)
        run([tool, "-F"], check=True)


def tables() -> list[str]:
    """The names of the second wall's tables. There is one, unless a keeper has just ended."""
    return re.findall(r"mcp-switchboard-\w+", run(["nft", "list", "tables"], check=True).stdout)


def keepers() -> list[int]:
    return [pid for pid, fields in statuses().items() if fields["Name"] == "keeper"]


def runtime_folder() -> Path:
    return Path(f"/run/mcp-switchboard-firewall/{os.stat('/proc/thread-self/ns/net').st_ino}")


def change_firewall_and_spare_jails(verb: str) -> None:
    """Keeps `firewall apply` from ending the jails that lose their profile, so that only the
    firewall stands in their way. `firewall remove` ends none."""
    done = run(["strace", "-o", "/dev/null", "-e", "inject=pidfd_send_signal:error=EPERM",
                "switchboard", "firewall", verb])
    assert "cannot signal the jail" in done.stderr if verb == "apply" else done.returncode == 0


class Dialogue:
    """A running jail whose plugin answers each line with a line."""

    def __init__(self, host: Host, profile: str, plugin: str) -> None:
        self.process = host.spawn(launcher(profile, plugin), user=CALLER)

    def ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def end(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        assert self.process.wait() == 0
