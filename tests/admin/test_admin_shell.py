"""switchboard shell"""

import os
import pty
import select
import subprocess

import pytest
from support import CALLER, launch, paths, run, switchboard
from support.jails import output

LOOK = ("id; env | sort; cut -d ' ' -f 5,6 /proc/self/mountinfo; cat /proc/self/limits; "
        "cat /state/note; grep -E 'Seccomp|Cap|NoNewPrivs' /proc/self/status")


@pytest.fixture
def plugin(host):
    name = host.shell_plugin(f"[ -e /state/note ] || echo kept >/state/note; {LOOK}",
                             f"state = yes\n[read]\ndata = {host.folder()}\n"
                             "[limits]\nopen_files = 77", profiles="local")
    host.secrets(name, "TOKEN=secret\n")
    return name


def test_a_command_runs_in_the_very_jail_that_the_plugin_gets(plugin):
    theirs = output(launch("local", plugin, "--instance=Ann"))
    ours = switchboard("shell", plugin, f"--caller={CALLER}", "--instance=Ann", "--",
                       "/bin/sh", "-c", LOOK, check=True)
    assert ours.stdout == theirs and "TOKEN=secret" in theirs and "kept" in theirs


def test_without_a_terminal_the_shell_reads_its_input_and_gives_its_exit_code(plugin):
    done = switchboard("shell", plugin, input="ls /state; id -un; exit 7\n")
    assert (done.returncode, done.stdout) == (7, "mcp-local\n")


def test_a_library_is_in_its_place_and_a_guard_does_not_stand_in_the_way(host):
    host.manifest("hash", "[plugin]\nprofiles = disconnected\n[tools]\nallow =\n")
    assert switchboard("shell", "hash", "--", "ls", "/app", check=True).stdout == "plugin.so\n"


def test_on_a_terminal_ctrl_c_ends_a_command_but_not_the_shell(plugin):
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(["setsid", "--ctty", "switchboard", "shell", plugin],
                             stdin=theirs, stdout=theirs, stderr=theirs)
    outer = os.fstat(theirs).st_rdev

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 4096)
        return seen

    try:
        expect(b"$ ")
        os.write(ours, b"sh -c 'echo $((6 * 7)); exec sleep 100'\n")
        expect(b"42")
        os.write(ours, b"\x03")
        expect(b"$ ")
        os.write(ours, b"echo device=$(stat -Lc %r /proc/self/fd/0).$((1 + 1)); exit 3\n")
        assert f"device={outer}.2".encode() not in expect(b".2")
        assert shell.wait(30) == 3
    finally:
        shell.kill()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("words, cause", [
    (["hash"], "choose one with --profile"), (["hsah"], "did you mean 'hash'"),
    (["hash", "--profile=local", "--caller=no-one"], "no user 'no-one'"),
    (["hash", "--profile=local", "--caller=mcp-local"], "never a caller"),
])
def test_a_mistake_is_named(words, cause):
    done = switchboard("shell", *words, "--", "true")
    assert done.returncode != 0 and cause in done.stderr


def test_a_caller_cannot_choose_what_runs_in_a_jail(host):
    name = host.shell_plugin("echo plugin", "pass_env = TERM")
    words = ["--profile=local", f"--plugin={name}", "--", "echo", "mine"]
    direct = run([paths.LIBEXEC / "admin-launch", "0", "usual", *words], user=CALLER)
    assert "only root" in direct.stderr
    assert "only root" in switchboard("shell", name, "--profile=local", user=CALLER).stderr
    forged = host.folder() / "forged.c"
    forged.write_text(f"""#include <unistd.h>
        int main(void) {{ return execle("{paths.LAUNCHER}", "launcher", "--profile=local",
            "--plugin={name}", (char *)0, (char *[]){{"=word=echo", "=word=mine", 0}}); }}""")
    run(["cc", "-o", forged.with_suffix(""), forged], check=True)
    assert run([forged.with_suffix("")], user=CALLER).stdout == "plugin\n"
