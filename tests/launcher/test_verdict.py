"""How a launch ended, as told by channels that the plugin cannot forge."""

import pytest
from support import CALLER, launch, launcher, run
from support.jails import refusal

FORGED = "launcher: words of the plugin [limit]"
MISTAKABLE = [124, 125, 126, 127, 137, 159]
FORBIDDEN = "#include <sys/ptrace.h>\nvoid mcp_main(void) { ptrace(PTRACE_TRACEME, 0, 0, 0); }"


def redirected(redirection, plugin, *flags):
    command = launcher("disconnected", plugin, *flags)
    command.insert(1, "--verdict-fd=3")
    return run(["sh", "-c", f'exec "$@" {redirection}', "sh", *command], user=CALLER)


def verdict(plugin, *flags):
    """The kind, the exit code and the text."""
    done = redirected("3>&1 >/dev/null", plugin, *flags)
    kind, code, text = done.stdout.split(" ", 2)
    assert int(code) == done.returncode and text.count("\n") == 1 and text.endswith("\n")
    return kind, int(code), text


@pytest.mark.parametrize("script, manifest, expected", [
    ("true", "", ("exited", 0)),
    (f"echo '{FORGED}' >&2; exit 124", "", ("exited", 124)),
    ("exit 126", "", ("exited", 126)),
    ("kill -KILL $$", "", ("killed", 137)),
    ("exec sleep 9", "[limits]\nlifetime = 1s", ("limit", 124)),
    ("true", "callers = root", ("refused", 125)),
    ("true", "exclusive = yes", ("refused", 125)),
], ids=["exit", "forgery", "126", "signal", "limit", "refused by root", "refused by the builder"])
def test_the_verdict_tells_how_a_launch_ended(host, script, manifest, expected):
    assert verdict(host.shell_plugin(script, manifest))[:2] == expected


def test_the_verdict_tells_what_could_not_start_or_was_forbidden(host):
    host.manifest("absent", "[plugin]\nprofiles = disconnected\ncommand = /usr/bin/absent")
    kind, code, text = verdict("absent")
    assert (kind, code) == ("refused", 126) and "cannot execute" in text
    assert verdict("no-such-plugin")[:2] == ("refused", 127)
    assert verdict(host.c_plugin("void other(void) {}"))[:2] == ("unloadable", 126)
    assert verdict(host.c_plugin(FORBIDDEN))[:2] == ("forbidden", 159)
    assert "\\012" in verdict("hash", "--instance=a\nlimit 124 b")[2]


@pytest.mark.parametrize("flags", [[], ["--guard"]])
def test_no_process_but_the_supervisor_holds_the_verdicts_descriptor(host, flags):
    target = host.write(host.folder() / "verdict", "", owner=CALLER)
    name = host.shell_plugin("echo up >&2; cat", "[egress]\nhosts = a.test")
    started = host.spawn(["sh", "-c", f'exec "$@" 3>{target}', "sh",
                          *launcher("external", name, "--verdict-fd=3", *flags)], user=CALLER)
    assert started.stderr.readline() == "up\n"
    found = run(["sh", "-c", f"find /proc/[0-9]*/fd -lname {target}"]).stdout
    assert found == f"/proc/{started.pid}/fd/3\n"


@pytest.mark.parametrize("redirection, cause", [
    ("3>&-", "open to write"), ("3</dev/null", "open to write"), ("3>&2", "same file"),
])
def test_an_unfit_descriptor_is_refused(host, redirection, cause):
    done = redirected(redirection, host.shell_plugin("echo ran"))
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


def test_no_other_number_is_taken():
    assert "[--verdict-fd=3]" in refusal(launch("local", "hash", "--verdict-fd=4"))


@pytest.mark.parametrize("code", MISTAKABLE)
def test_a_plugin_cannot_pass_for_the_launcher_by_names_or_through_a_command(host, code):
    name = host.shell_plugin(f"printf '{FORGED}' >&2; exit {code}")
    done = launch("disconnected", name)
    assert done.returncode == code and done.stderr.endswith(" [exited]\n")
    for how in (["--profile=disconnected", f"--plugin={name}", "list"],
                ["list", "--", *launcher("disconnected", name)]):
        said = run(["chatserver-shim", *how], user=CALLER).stderr
        assert f"chatserver-shim: the plugin exited with code {code}" in said


def test_a_plugin_that_blocks_stderr_cannot_keep_the_last_line(host):
    name = host.python_plugin("""
        import fcntl, os
        os.write(2, b"launcher: forged [limit]\\n".rjust(fcntl.fcntl(2, fcntl.F_GETPIPE_SZ)))
        os._exit(124)""")
    assert host.spawn(launcher("disconnected", name), user=CALLER).wait(timeout=30) == 1
