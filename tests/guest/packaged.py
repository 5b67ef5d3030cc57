"""The product in the Debian 12 guest, as its package installs it."""

import shlex
import textwrap

from guest.booted import Machine
from guest.jail import AS_CALLER
from support import BUILD, CALLER, paths

PACKAGE = "/root/mcp-switchboard.deb"
PROFILES = ("disconnected", "local", "external")


def install(machine: Machine) -> None:
    machine.copy(BUILD / "tests/guest", "/root", ["mcp-switchboard.deb"])
    machine.check(f"""
        id {CALLER} || useradd --create-home {CALLER}
        dpkg --install {PACKAGE}
        usermod --append --groups mcp-callers {CALLER}""")


def add_plugin(machine: Machine, name: str, command: str = "", limits: str = "",
               rest: str = "") -> None:
    """Writes a manifest for all three profiles, which allows for a slow start under emulation.

    `rest` continues the [plugin] section, and may open others.
    """
    lines = ["[plugin]", f"profiles = {', '.join(PROFILES)}", command and f"command = {command}",
             rest, "[limits]", "startup = 300s", limits, ""]
    machine.write(paths.MANIFESTS / f"{name}.ini", "\n".join(lines))


def add_script(machine: Machine, name: str, script: str, interpreter: str = "/bin/sh",
               limits: str = "", rest: str = "") -> None:
    machine.write(paths.PLUGINS / name / "main", textwrap.dedent(script))
    add_plugin(machine, name, f"{interpreter} /app/main", limits, rest)


def launcher(profile: str, plugin: str) -> list[str]:
    """The command that launches as the caller, from whichever installation there is."""
    return [*AS_CALLER, "launcher", f"--profile={profile}", f"--plugin={plugin}"]


def enable(machine: Machine, units: str) -> None:
    """For the next boot. This spares the guest the reloads and the scripts for System V."""
    machine.check(f"SYSTEMCTL_SKIP_SYSV=1 systemctl --no-reload enable {units}")


def disable(machine: Machine, units: str) -> None:
    machine.check(f"SYSTEMCTL_SKIP_SYSV=1 systemctl --no-reload disable {units}")


class Launches:
    """A service that launches in both networked profiles, from before the block until after it.

    Like the manual's chat server, it is ordered after the firewall's unit, and starts at each boot.
    Its pause is a tenth of a second of a real machine's time. The throwaway world has tests that
    launch with none.
    """

    _ROUND = "flock --close /run/launches sh /opt/launches"

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def __enter__(self) -> "Launches":
        add_plugin(self._machine, "nothing", "/bin/true")
        self._machine.write("/opt/launches", "".join(
            f"""said=$({shlex.join(launcher(profile, "nothing"))} 2>&1) ||
                echo "{profile} gave $?: $said" >>/var/log/launches.failed\n"""
            for profile in ("local", "external")))
        self._machine.write("/etc/systemd/system/launches.service", textwrap.dedent(f"""
            [Unit]
            After=mcp-switchboard-firewall.service
            [Service]
            ExecStart=/bin/sh -c 'while {self._ROUND}; do sleep 3; done'
            KillSignal=KILL
            SuccessExitStatus=KILL
            KillMode=mixed
            [Install]
            WantedBy=multi-user.target
        """))
        enable(self._machine, "launches")
        self._machine.check(": >/var/log/launches.failed; systemctl start launches")
        return self

    def __exit__(self, *exception: object) -> None:
        disable(self._machine, "launches")
        self._machine.check("systemctl stop launches")

    def failures(self) -> list[str]:
        """Those since the last call, once each profile has had another launch."""
        return self._machine.check(f"""
            [ -d /sys/fs/cgroup/system.slice/launches.service ]; {self._ROUND}
            flock /run/launches sh -c 'cd /var/log; cat launches.failed; : >launches.failed'
        """).splitlines()
