"""A library written in Go, whose runtime does not read the C library's environment."""

from support import BUILD, launch
from support.jails import output


def test_a_library_written_in_go_gets_its_environment(host):
    name = host.library("go", BUILD / "tests/servers/go.so")
    host.manifest(name, "[plugin]\nprofiles = local\nstate = yes\npass_env = PASSED\n")
    host.secrets(name, "TOKEN=secret\n")
    assert output(launch("local", name, env={"PASSED": "a=b"})).split() == [
        "HOME=/state", "TOKEN=secret", "PASSED=a=b", "PWD=", "_0="]
