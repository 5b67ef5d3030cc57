"""The whole chain on aarch64, whose system calls and their numbers are not those of x86-64."""

import contextlib
import hashlib
import shlex

import pytest
from guest.booted import Machine, emulator
from guest.jail import AS_CALLER, Ended, Jail
from guest.packaged import add_plugin, add_script, launcher
from support import BUILD, CALLER, network, paths

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aarch64")
    with emulator("aarch64", folder), contextlib.closing(Machine(folder)) as booted:
        assert booted.check("uname -m") == "aarch64\n"
        booted.copy(BUILD / "aarch64/staged", "/")
        booted.check(f"""
            ldconfig; {paths.LIBEXEC_ROOT}/provision install
            useradd --groups mcp-callers {CALLER}""")
        booted.copy(BUILD / "aarch64/tests/confinement", str(paths.PLUGINS), ["hostile.so"])
        add_plugin(booted, "hostile", limits="memory = 32M\ncgroup = required")
        yield booted


def shim(arm, *words):
    return arm.check(shlex.join([*AS_CALLER, "chatserver-shim", *words]))


@pytest.mark.parametrize("profile", ["disconnected", "local", "external"])
def test_a_library_answers_in_each_profile(arm, profile):
    add_plugin(arm, "hash")
    answer = shim(arm, "call", f"--profile={profile}", "--plugin=hash", "sha256", '{"text": "é"}')
    assert hashlib.sha256("é".encode()).hexdigest() in answer


def test_a_plugin_starts_beside_the_egress_proxy(arm):
    add_script(arm, "client", "echo 2>&1 >/dev/tcp/api.example.com/443; echo $?", "/bin/bash",
               rest="[egress]\nhosts = api.example.com")
    assert arm.check(shlex.join(launcher("external", "client"))) == "0\n"


def test_the_filter_and_landlock_hold(arm):
    with Jail(arm) as jail:
        assert jail.attempt("prctl_query") == "allowed"
        assert jail.attempt("write", "/dev/null") == "allowed"
        assert jail.attempt("write", "/proc/self/comm") == "EACCES"
        assert jail.attempt("io_uring_setup") == "ENOSYS"
        assert jail.attempt("unshare", place="child") == "SIGSYS"


def test_a_memory_hog_is_killed(arm):
    jail = Jail(arm)
    assert jail.hog("memory", amount=4) == (4, "allowed")
    with pytest.raises(Ended):
        jail.hog("memory", amount=64)
    status, stderr = jail.close()
    assert status == 137 and "memory limit" in stderr


@pytest.mark.parametrize("profile, reached", [
    ("disconnected", []), ("local", [network.LAN, network.LAN6]),
    ("external", [network.INTERNET, network.INTERNET6]),
])
def test_a_command_reaches_only_its_profiles_side(arm, profile, reached):
    add_script(arm, "sender", f"""
        for address in {network.LAN} {network.LAN6} {network.INTERNET} {network.INTERNET6}; do
            ! echo 2>/dev/null >/dev/udp/$address/9 || echo $address
        done""", "/bin/bash")
    assert arm.check(shlex.join(launcher(profile, "sender"))).split() == reached
