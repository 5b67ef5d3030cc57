"""Hogs on a host without cgroups, where rlimits and sized mounts hold them. The guest has more."""

import hashlib

import pytest
from confinement import hostile
from confinement.hostile import Hostile
from support import Session, launcher

LIMITS = """
    [limits]
    memory = 32M
    tasks = 20
    open_files = 50
    tmp = 8M
"""


@pytest.fixture
def neighbour(host):
    """Asks another jail of the same profile for an answer."""
    hostile.install(host, LIMITS)
    with Session(launcher("disconnected", "hash"), modern=True) as session:
        def answers():
            content = session.call("sha256", {"text": "abc"})["content"]
            return content[0]["text"] == hashlib.sha256(b"abc").hexdigest()

        assert answers()
        yield answers


@pytest.mark.parametrize("name, limit, error, bound", [
    ("fork", 20, "EAGAIN", 200),
    ("memory", 32, "ENOMEM", 128),
    ("descriptors", 50, "EMFILE", 500),
])
def test_a_hog_meets_its_rlimit_while_a_neighbour_answers(host, neighbour, name, limit, error,
                                                          bound):
    with Hostile() as jail:
        taken, outcome = jail.hog(name)
        assert outcome == error and limit // 2 < taken <= limit
        assert neighbour()
    hostile.leave_out(host, "rlimits")
    with Hostile() as control:
        assert control.hog(name) == (bound, "allowed")


def test_a_fork_hog_leaves_another_jail_of_its_user_all_its_tasks(neighbour):
    with Hostile() as first:
        exhausted = first.hog("fork")
        with Hostile() as second:
            assert second.hog("fork") == exhausted


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_a_disk_hog_fills_only_its_own_sized_mount(neighbour, folder):
    with Hostile() as jail, Hostile() as second:
        assert jail.hog("disk", folder=folder) == (8, "ENOSPC")
        assert second.hog("disk", folder=folder, amount=4) == (4, "allowed")
        assert neighbour()
    with hostile.unjailed() as control:
        assert control.hog("disk", folder=folder, amount=16) == (16, "allowed")


def test_a_plugin_cannot_raise_its_priority_or_turn_core_dumps_on(host):
    hostile.install(host)
    with Hostile() as jail:
        assert jail.attempt("raise_priority") == "EACCES"
        assert jail.attempt("core_dumps") == "EPERM"
    hostile.leave_out(host, "rlimits")
    with Hostile() as control:
        assert control.attempt("raise_priority") == "allowed"
