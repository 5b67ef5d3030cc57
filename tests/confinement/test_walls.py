"""The namespaces, the mounts and Landlock, each against a control that lacks it."""

import ctypes
import os
import socket

import pytest
from confinement import hostile
from confinement.hostile import Hostile
from support import in_namespace, launch, network, paths, run

LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)


def needs_landlock(abi):
    return pytest.mark.skipif(LANDLOCK_ABI < abi, reason=f"this kernel's Landlock is before {abi}")


@pytest.fixture(autouse=True)
def installed(host):
    hostile.install(host)


def assert_landlock_denies(host, attempt, target, error, profile="disconnected", **options):
    with Hostile(profile, **options) as jail:
        assert jail.attempt(attempt, target) == error
    hostile.leave_out(host, "landlock")
    with Hostile(profile, **options) as control:
        assert control.attempt(attempt, target) == "allowed"


def break_bwrap(host, edit):
    """Stands for a fault in the first wall. `edit` is Python that changes the list `words`."""
    real = host.copy("/usr/bin/bwrap")
    host.write("/usr/bin/bwrap", mode=0o755, content=(
        f"#!/usr/bin/python3 -IS\nimport os, sys\nwords = sys.argv\n{edit}\n"
        f"os.execve('{real}', words, {{}})\n"))


@pytest.mark.parametrize("path", [
    "/home", "/var", "/sys", "/run", "/srv", "/etc/login.defs", paths.POLICY,
    paths.PLUGINS / "hash.so"], ids=str)
def test_the_hosts_files_are_not_in_the_jail(path):
    with Hostile() as jail, hostile.unjailed() as control:
        assert jail.attempt("read", path) == "ENOENT"
        assert control.attempt("read", path) == "allowed"


def test_the_mounts_are_read_only_even_without_landlock(host):
    shared = host.folder(mode=0o777)
    host.folder("/usr/share/open-to-all", mode=0o777)
    hostile.install(host, f"[read]\nshared = {shared}")
    hostile.leave_out(host, "landlock")
    with Hostile() as jail, hostile.unjailed() as control:
        for folder in ("/", "/app", "/etc", "/dev", "/usr/share/open-to-all", shared):
            assert jail.attempt("create", folder) == "EROFS", folder
        assert jail.attempt("create", "/tmp") == "allowed"
        assert control.attempt("create", "/usr/share/open-to-all") == "allowed"
        assert control.attempt("create", shared) == "allowed"


def test_a_process_of_the_same_user_outside_the_jail_cannot_be_seen_or_signalled(host):
    other = host.spawn(["sleep", "60"], user="mcp-disconnected").pid
    with Hostile() as jail, hostile.unjailed() as control:
        assert jail.attempt("signal", other) == "ESRCH"
        assert jail.attempt("read", f"/proc/{other}/environ") == "ENOENT"
        assert control.attempt("signal", other) == "allowed"
        assert control.attempt("read", f"/proc/{other}/environ") == "allowed"


def test_a_user_namespace_cannot_be_made_even_without_the_filter(host):
    hostile.leave_out(host, "seccomp")
    name = host.c_plugin("""
        #include <sched.h>
        #include <stdlib.h>
        void mcp_main(void) { exit(unshare(CLONE_NEWUSER) == 0 ? 0 : 7); }
    """)
    assert launch("disconnected", name).returncode == 7
    assert run(["unshare", "--user", "true"], user="mcp-disconnected").returncode == 0


def test_the_plugin_cannot_open_the_loaders_memory_or_descriptors(host):
    hostile.leave_out(host, "landlock")
    with Hostile() as jail:
        for entry in ("mem", "fd"):
            assert jail.attempt("read", f"/proc/1/{entry}") == "EACCES"
            assert jail.attempt("read", f"/proc/self/{entry}") == "allowed"


def test_landlock_denies_reading_a_file_in_a_folder_that_is_granted_for_its_sockets(host):
    beside = host.write(host.folder() / "file", "")
    hostile.install(host, f"[sockets]\nserver = {beside.parent}")
    assert_landlock_denies(host, "read", beside, "EACCES")


def test_landlock_holds_when_a_writable_mount_leaks_into_the_jail(host):
    leaked = host.write(host.folder() / "file", "", mode=0o666)
    break_bwrap(host, f"at = words.index('--'); words[at:at] = '--bind', '{leaked}', '/etc/hosts'")
    assert_landlock_denies(host, "write", "/etc/hosts", "EACCES")


def test_landlock_stops_a_host_file_on_stdin_from_being_reopened_to_write(host):
    given = host.write(host.folder() / "file", "", mode=0o666)
    hostile.install(host, "[env]\nHOSTILE_ATTEMPT = write\nHOSTILE_TARGET = /proc/self/fd/0")
    with given.open() as read_only:
        assert launch("disconnected", "hostile", stdin=read_only).stderr == "constructor: EACCES\n"
        hostile.leave_out(host, "landlock")
        assert launch("disconnected", "hostile", stdin=read_only).stderr == "constructor: allowed\n"


@needs_landlock(6)
@pytest.mark.parametrize("profile", ["local", "external"])
def test_landlock_keeps_the_hosts_abstract_sockets_out_of_reach(host, profile):
    name = f"confinement-{os.getpid()}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0" + name)
        listener.listen()
        assert_landlock_denies(host, "abstract_socket", name, "EPERM", profile)


@needs_landlock(6)
def test_landlock_keeps_signals_in_when_the_pid_namespace_holds_a_stranger(host):
    hostile.install(host, "[limits]\nstartup = none")
    break_bwrap(host, "words.remove('--as-pid-1')")
    assert_landlock_denies(host, "signal", 1, "EPERM")


@needs_landlock(4)
def test_landlock_denies_a_tcp_port_on_the_hosts_network(host):
    assert_landlock_denies(host, "bind_tcp", 18080, "EACCES", "local")


LISTEN = """
import socket, sys
listener = socket.socket(socket.AF_INET6)
listener.listen()
print(listener.getsockname()[1], flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("profile, address, place", [
    ("local", "127.0.0.1", None),
    ("local", network.HOST_LAN6, "internet"),
    ("external", network.HOST_PUBLIC, "internet"),
])
def test_no_one_can_connect_to_a_plugin_that_listens_without_bind(host, profile, address, place):
    """Landlock has no rule for this, since the kernel picks the port."""

    def connects(server, timeout):
        port = int(server.stdout.readline())
        with in_namespace(place):
            try:
                socket.create_connection((address, port), timeout).close()
            except (TimeoutError, ConnectionError):
                return False
        return True

    command = [paths.LAUNCHER, "--profile", profile, "--plugin", host.python_plugin(LISTEN)]
    assert connects(host.spawn(["/usr/bin/python3", "-c", LISTEN], user="app-user"), 30)
    assert not connects(host.spawn(command, user="app-user"), 0.5)
