"""The caller and the neighbours steer nothing, under systemd and cgroup v2."""

import shlex

import pytest
from confinement.hostile import PRODUCTS
from guest.jail import Ended, Jail
from guest.packaged import add_plugin, launcher
from support import paths

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module", autouse=True)
def hostile(machine):
    machine.copy(PRODUCTS, str(paths.PLUGINS), ["hostile.so"])


def test_a_memory_hog_is_killed_even_if_its_caller_cannot_be(machine):
    add_plugin(machine, "hostile", limits="memory = 16M")
    unkillable = ["choom", "-n", "-1000", "--"]
    assert machine.check(shlex.join([*unkillable, "cat", "/proc/self/oom_score_adj"])) == "-1000\n"
    jail = Jail(machine, command=[*unkillable, *launcher("disconnected", "hostile")])
    assert jail.attempt("prctl_query") == "allowed"
    scores = machine.check(f"""
        for pid in $(cat {jail.cgroup}/cgroup.procs); do cat /proc/$pid/oom_score_adj; done""")
    assert min(map(int, scores.split())) >= 0
    with pytest.raises(Ended):
        jail.hog("memory", amount=64)
    status, stderr = jail.close()
    assert status == 137 and "memory limit" in stderr


def share_of_second(machine, first_nice, second_nice):
    """The part of the guest's one core that the second of two busy jails gets."""
    jails = []
    for nice in (first_nice, second_nice):
        add_plugin(machine, "hostile", "/bin/sh -c 'read -r go; echo busy; while :; do :; done'",
                   f"cpu = none\nnice = {nice}")
        jails.append(Jail(machine, command=launcher("disconnected", "hostile")))
        assert jails[-1].ask("go") == "busy"
    reading = "grep -h usage_usec " + " ".join(f"{jail.cgroup}/cpu.stat" for jail in jails)
    readings = machine.check(f"{reading}; sleep 5; {reading}").split()[1::2]
    for jail in jails:
        machine.check(f"kill {jail.pid}")
        jail.close()
    first_before, second_before, first, second = map(int, readings)
    return (second - second_before) / (first - first_before + second - second_before)


def test_nice_decides_how_jails_share_a_core(machine):
    assert share_of_second(machine, 0, 19) < 0.15
    assert 0.3 < share_of_second(machine, 10, 10) < 0.7
