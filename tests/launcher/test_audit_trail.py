"""One line in syslog for each launch, refusal and exit."""

import fcntl
import os
import pwd
import re
import socket
from contextlib import suppress

import pytest
from support import CALLER, launch, launcher, wait_until
from support.jails import output
from support.syslog import SOCKET

AUTHPRIV = 10
LINE = re.compile(r"<(\d+)>launcher\[(\d+)\]: (\w+) caller=(\S+) uid=(\d+) profile=(\S+) "
                  r"plugin=(\S+) instance=(\S+) cause=(.+)")


def trail(syslog, count):
    """The first lines as (event, profile, plugin, instance, cause), once no more have come."""
    launch("last", "last")
    syslog.wait_for("profile=last")
    lines = [LINE.fullmatch(text).groups() for text in syslog.messages[:-1]]
    assert len(lines) == count and len({line[1] for line in lines}) == 1, syslog.messages
    for priority, _, _, caller, uid, *_ in lines:
        assert (int(priority) >> 3, caller) == (AUTHPRIV, CALLER)
        assert int(uid) == pwd.getpwnam(CALLER).pw_uid
    return [(line[2], *line[5:]) for line in lines]


def test_a_launch_and_its_exit_are_each_logged_once(host, syslog):
    name = host.shell_plugin("exit 3")
    launch("local", name, "--instance=Ann")
    started, ended = trail(syslog, 2)
    assert started[:4] == ("launch", "local", name, "Ann") and "mcp-local" in started[4]
    assert ended == ("exit", "local", name, "Ann", "the plugin exited (exit code 3)")


def test_a_caller_that_stalls_stderr_cannot_outrun_the_launch_line(host, syslog):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    name = host.shell_plugin("echo up; cat")
    started = host.spawn(launcher("local", name, "--verbose"), user=CALLER, stderr=writer)
    assert started.stdout.readline() == "up\n"
    started.kill()
    os.close(reader)
    os.close(writer)
    assert trail(syslog, 1)[0][:3] == ("launch", "local", name)


def test_a_crash_is_logged_with_its_signal(host, syslog):
    launch("local", host.shell_plugin("kill -SEGV $$"))
    assert "signal 11" in trail(syslog, 2)[1][4]


@pytest.mark.parametrize("profile, plugin, logged, cause", [
    ("absent", "hash", "hash", "unknown profile"),
    ("local", "absent", "absent", "no such plugin"),
    ("local", "x plugin=y", "-", "not a name"),
])
def test_a_refusal_is_logged_once_with_its_cause(syslog, profile, plugin, logged, cause):
    launch(profile, plugin)
    [line] = trail(syslog, 1)
    assert line[:3] == ("refusal", profile, logged) and cause in line[4]


def test_a_stalled_log_daemon_blocks_no_launch(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.bind(str(host.preserve(SOCKET)))
        SOCKET.chmod(0o666)
        for _ in range(20):  # each sender has a buffer of its own, before the queue is full
            sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            with sender, suppress(BlockingIOError):
                while True:
                    sender.sendto(b"x", socket.MSG_DONTWAIT, str(SOCKET))
        output(launch("local", "hash", timeout=20))
        assert launch("absent", "hash", timeout=20).returncode == 125


def test_a_log_daemon_on_a_stream_socket_gets_the_lines(host):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(host.preserve(SOCKET)))
        SOCKET.chmod(0o666)
        daemon.listen()
        launch("absent", "hash")
        assert b"refusal caller=app-user" in wait_until(lambda: daemon.accept()[0].recv(4096))
