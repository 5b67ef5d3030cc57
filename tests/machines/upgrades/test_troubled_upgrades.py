"""install.sh beside launches: none fails when it is repeated, is killed or has no room."""

import shutil
import signal
from pathlib import Path

import pytest
from install.installed import (LAST_RELEASE, LAST_VERSION, Launches, copy_built_checkout,
                               install_sh, needs_release, ownership)
from install.test_live_upgrade import (launchers_version, leftovers, old_release,  # noqa: F401
                                       reinstall)
from support import CALLER, ROOT, Host, Session, launcher, paths, run, switchboard, wait_until

pytestmark = needs_release


def old_build():
    return paths.LIBEXEC_ROOT / next(LAST_RELEASE.rglob("build_id.h")).read_text().split('"')[1]


def builds():
    return sorted(path.parent for path in paths.LIBEXEC_ROOT.rglob("supervisor"))


def test_no_launch_fails_between_two_builds_of_one_version(tmp_path):
    install_sh("--purge")
    install_sh(f"--caller={CALLER}")
    copy_built_checkout(tmp_path)
    with (tmp_path / "jail/builder/main.c").open("a") as source:
        source.write("/* A later commit. */\n")
    with Launches() as launches:
        install_sh(source=tmp_path)
        assert len(builds()) == 2
        install_sh(source=tmp_path)
    assert launches.failures == []
    assert len(builds()) == 1 and not paths.LIBEXEC.exists()


@pytest.mark.usefixtures("old_release")
def test_an_old_jail_keeps_its_programs_and_can_be_listed_and_stopped():
    with Session(launcher("external", "hash")) as session:
        session.initialize()
        install_sh()
        install_sh()
        assert builds() == [old_build(), paths.LIBEXEC]
        assert str(session.process.pid) in switchboard("ps", "--json").stdout
        switchboard("stop", "--all", check=True)
        assert session.process.wait(30) != 0
    install_sh()
    assert builds() == [paths.LIBEXEC]


@pytest.mark.usefixtures("old_release")
def test_uninstall_takes_the_old_programs_too():
    install_sh()
    install_sh("--uninstall")
    assert not paths.LIBEXEC_ROOT.exists()


@pytest.mark.usefixtures("old_release")
def test_a_launcher_that_started_before_two_upgrades_still_finds_its_programs(host):
    # Root may trace a setuid program. The tracer holds it at its first system call.
    tracer = host.spawn(["strace", "-o/dev/null", "-u", CALLER, "--interruptible=anywhere",
                         "-einject=brk:delay_enter=600s:when=1", *launcher("external", "hash")])

    def started():
        children = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text().split()
        programs = run(["readlink", "/", *(f"/proc/{pid}/exe" for pid in children)]).stdout
        return str(paths.LAUNCHER) in programs.splitlines()

    wait_until(started, "the launcher")
    install_sh()
    install_sh()
    assert started() is False and builds() == [old_build(), paths.LIBEXEC]
    tracer.kill()
    request = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    output, errors = tracer.communicate(request, timeout=60)
    assert '"result"' in output, errors


def kill_at(host: Host, tool: str, pattern: str) -> None:
    """Has the whole of install.sh killed when it next runs that tool with such arguments."""
    real = shutil.which(tool, path="/usr/sbin:/usr/bin")
    script = f'#!/bin/sh\ncase "$*" in {pattern}) kill -KILL 0 ;; esac\nexec {real} "$@"\n'
    host.write(f"/usr/sbin/{tool}" if real != f"/usr/sbin/{tool}" else f"/usr/local/sbin/{tool}",
               script, 0o755)


@pytest.mark.usefixtures("old_release")
def test_an_upgrade_that_is_killed_at_any_stage_leaves_launches_working():
    stages = [("sync", "*/.launcher.new*/*.new*|*/*.new*/.launcher.new*"), ("mv", "*/builder"),
              ("mv", "*/bin/switchboard"), ("ldconfig", "*"), ("mv", "*/bin/launcher"),
              ("mv", "*/plugins/hash.so")]
    with Launches() as launches:
        for number, (tool, pattern) in enumerate(stages, 1):
            with Host() as host:
                kill_at(host, tool, pattern)
                done = run([ROOT / "install.sh"], env={"BUILD": paths.BUILD_NAME},
                           start_new_session=True, timeout=240)
            assert done.returncode == -signal.SIGKILL, pattern
            assert ownership(paths.LAUNCHER) == "root:mcp-callers 4750"
            assert (launchers_version() == LAST_VERSION) == (number < len(stages))
            launches.await_more()
        install_sh()
    assert launches.failures == []
    assert not leftovers()
    assert "Kept your" not in install_sh().stdout


def test_an_upgrade_that_finds_the_disk_full_changes_nothing(host):
    install_sh("--purge")
    host.folder(paths.LIBEXEC_ROOT)
    run(["mount", "-t", "tmpfs", "-o", "mode=755", "small", paths.LIBEXEC_ROOT], check=True)
    host.callback(run, ["umount", "--lazy", paths.LIBEXEC_ROOT])
    host.callback(install_sh, "--purge")  # while its script is still there
    install_sh(f"--caller={CALLER}", source=LAST_RELEASE)
    room = shutil.disk_usage(paths.LIBEXEC_ROOT).used + (1 << 20)
    run(["mount", "-o", f"remount,size={room}", paths.LIBEXEC_ROOT], check=True)
    with Launches() as launches:
        done = install_sh(check=False)
        assert done.returncode != 0
        assert "No space left" in done.stderr and "still works" in done.stderr
        assert launchers_version() == LAST_VERSION
        assert LAST_VERSION in switchboard("--version").stdout
        assert builds() == [old_build()] and not leftovers()
        run(["mount", "-o", "remount,size=50%", paths.LIBEXEC_ROOT], check=True)
        install_sh()
    assert launches.failures == [] and launchers_version() != LAST_VERSION
