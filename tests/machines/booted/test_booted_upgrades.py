"""Upgrades from the last release under systemd, beside launches and across a power cut."""

import pytest
from guest import packaged
from guest.jail import Jail
from guest.packaged import PACKAGE, Launches, add_plugin, launcher
from install.installed import (LAST_PACKAGE, LAST_RELEASE, LAST_VERSION, copy_built_checkout,
                               needs_release)
from support import CALLER, paths

pytestmark = [pytest.mark.timeout(1800), needs_release]


@pytest.fixture(scope="module")
def reinstall(machine):
    yield
    packaged.install(machine)


@pytest.fixture
def bare(machine, reinstall):
    # Earlier tests' plugins would be left without their manifests.
    machine.check(f"dpkg --purge mcp-switchboard; rm -rf {paths.PLUGINS}")
    yield
    machine.check("[ ! -e /root/new/install.sh ] || /root/new/install.sh --purge")


def version(machine):
    return machine.check("launcher --version").split()[-1]


def test_the_package_upgrades_with_no_launch_failing_and_no_jail_ending(machine, bare):
    machine.copy(paths.CACHE, "/root", [LAST_PACKAGE.name])
    machine.check(f"dpkg --install /root/{LAST_PACKAGE.name}; gpasswd --add {CALLER} mcp-callers")
    assert version(machine) == LAST_VERSION
    add_plugin(machine, "echo", "/bin/cat")
    with Launches(machine) as launches, Jail(machine, command=launcher("external", "echo")) as jail:
        assert jail.ask("before") == "before"
        for step in (f"--unpack {PACKAGE}", "--configure --pending", f"--install {PACKAGE}"):
            machine.check(f"dpkg {step}")
            assert launches.failures() == [], step
        assert jail.ask("after") == "after"
        assert str(jail.pid) in machine.check("switchboard ps")
    assert version(machine) != LAST_VERSION
    assert "mcp-switchboard" not in machine.check("dpkg-divert --list; systemctl --failed")
    machine.check("switchboard doctor >&2; dpkg --purge mcp-switchboard")
    assert machine.run("ls -d /usr/libexec/mcp-switchboard /usr/bin/*launcher*").stdout == ""


def test_a_power_cut_as_install_sh_switches_launchers_stops_no_launch(machine, bare, tmp_path):
    machine.copy(LAST_RELEASE, "/root/old")
    copy_built_checkout(tmp_path)
    machine.copy(tmp_path, "/root/new")
    machine.check(f"/root/old/install.sh --caller={CALLER}")
    # Committing the journal puts the rename on the disk, but no data that is still in memory.
    machine.write("/usr/sbin/mv", """#!/bin/sh
        /usr/bin/mv "$@" || exit
        case "$*" in */bin/launcher) sync /usr/local/bin; echo b >/proc/sysrq-trigger ;; esac""")
    with Launches(machine) as launches:
        machine.check("chmod +x /usr/sbin/mv; sync")
        machine.start("/root/new/install.sh")
        machine.await_boot()
        machine.check("rm /usr/sbin/mv")
        assert version(machine) != LAST_VERSION
        assert launches.failures() == []
        machine.check("/root/new/install.sh")
        assert launches.failures() == []
    machine.check("switchboard doctor >&2")
