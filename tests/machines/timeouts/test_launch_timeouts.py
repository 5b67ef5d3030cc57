"""No launch waits for a lock without a deadline."""

import fcntl

from support import launch, paths
from support.jails import output, refusal


def test_a_change_that_never_ends_holds_a_launch_back_for_only_so_long():
    with open(paths.VARIABLE / "lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 0)  # the byte that a change locks
        assert "for 10 s; resume or end it" in refusal(launch("disconnected", "hash"))
    output(launch("disconnected", "hash"))
