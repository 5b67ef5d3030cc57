"""No command waits for a lock without a deadline."""

import fcntl
import os

import pytest
from support import compile_c, paths, switchboard

# Each look at the clock finds it ten seconds further on.
HURRIED_CLOCK = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now) {
    static time_t skipped;
    int result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_MONOTONIC)
        now->tv_sec += skipped += 10;
    return result;
}
"""


@pytest.mark.parametrize("path, command, cause", [
    (paths.VARIABLE / "lock", ["log", "--prune"], "has not finished in 5 minutes"),
    ("/run/mcp-switchboard-firewall.lock", ["firewall", "apply"], "locked for 120 s"),
], ids=["installation", "firewall"])
def test_a_command_gives_up_on_a_lock_that_is_never_released(host, path, command, cause):
    hurried = {"LD_PRELOAD": str(compile_c(HURRIED_CLOCK, host.folder() / "hurried.so"))}
    with open(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = switchboard(*command, env=hurried)
    assert done.returncode != 0
    assert cause in done.stdout + done.stderr and "pgrep" in done.stdout + done.stderr
    switchboard(*command, check=True)
