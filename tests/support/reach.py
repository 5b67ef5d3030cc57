"""Finds out what a profile can reach, with a real plugin and echo servers."""

from collections.abc import Sequence
from pathlib import Path

from .host import Host
from .process import CALLER, Result, launch, run

Target = tuple[str, str, int]  # "tcp", "udp" or "abstract"; address; port

PLUGIN = "knock"
SCRIPT = Path(__file__).with_name("knock.py").read_text()
# The ways in which a connection fails at once. A time-out is not one of them.
DENIALS = ("ECONNREFUSED", "EPERM", "ENETUNREACH", "EADDRNOTAVAIL", "EACCES", "ENODEV")


def install(host: Host, profiles: str = "disconnected, local, external") -> None:
    """Installs the plugin that `from_jail` launches."""
    host.python_plugin(SCRIPT, name=PLUGIN, profiles=profiles)


def _lines(targets: Sequence[Target]) -> str:
    return "".join(f"{protocol} {address} {port}\n" for protocol, address, port in targets)


def _outcomes(done: Result) -> list[str]:
    assert done.returncode == 0, done.stderr
    return ["denied" if word in DENIALS else word for word in done.stdout.split()]


def from_jail(profile: str, *targets: Target) -> list[str]:
    """For each target "reached", "denied", or whatever else happened."""
    return _outcomes(launch(profile, PLUGIN, input=_lines(targets), timeout=240))


def from_host(*targets: Target, user: str = CALLER) -> list[str]:
    """The same with no jail, which shows that a target answers someone who is allowed."""
    command = ["/usr/bin/python3", "-Ic", SCRIPT]
    return _outcomes(run(command, user=user, input=_lines(targets), timeout=240))
