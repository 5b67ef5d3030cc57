"""What must hold for many jails. test_scale.py checks the parts that are not timed."""

import contextlib
import time
from dataclasses import dataclass

from support import Host, wait_until

from . import memory, probes
from .contenders import ours
from .drivers import Driver, driving, median
from .effort import Effort
from .report import Report, megabytes, milliseconds

PROFILES = ("external", "disconnected")


def wake_ups(pids: list[int], seconds: float) -> int:
    """How often these processes run in that time, once they have settled."""
    def settled() -> bool:
        first = probes.activity(pids)
        time.sleep(0.1)
        return not first[0] and probes.activity(pids) == first

    wait_until(settled, "the jails to fall asleep")
    _, before = probes.activity(pids)
    time.sleep(seconds)
    return probes.activity(pids)[1] - before


def leftovers(launches: int, threads: int) -> set[str]:
    """What stays after that many launches, a third of them killed at a random moment."""
    with driving(ours("hash", profile) for profile in PROFILES) as drivers:
        # The moments span a whole launch, which takes longer beside others.
        windows = [int(1e6 * median(driver.order("cycle", 5)) * 2) for driver in drivers]
        before = probes.traces()
        for driver, window in zip(drivers, windows):
            driver.order("churn", launches // len(drivers), threads, window)
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not probes.traces() - before, timeout=20)
        return probes.traces() - before


@dataclass(frozen=True)
class Crowd:
    first_launch: float
    last_launch: float
    bytes_each: float
    pss_each: float
    wake_ups: int


def _crowd(profile: str, effort: Effort) -> Crowd:
    with Driver(ours("hash", profile)) as driver:
        memory.settled()  # the kernel may still be busy with the previous crowd
        first = median(driver.order("cycle", effort.share(4)))
        before = memory.settled()
        driver.order("hold", effort.crowd - 1)
        last = median(driver.order("cycle", effort.share(4)))
        driver.order("hold", 1)
        # Looking at them through /proc takes memory too, so this comes first.
        used = memory.settled() - before
        pids = driver.servers()
        woken = wake_ups(pids, effort.idle_seconds)
        return Crowd(first, last, used / effort.crowd, probes.memory(pids) / effort.crowd, woken)


def measure_crowds(report: Report, host: Host, effort: Effort) -> None:
    crowds = {profile: _crowd(profile, effort) for profile in PROFILES}
    size = f"{effort.crowd:,}"
    report.section(
        f"What do {size} jails take?",
        "The C plugin on two processors. The targets take the worse of the two profiles.",
        ["", "First launch, ms", "Last launch, ms", "Idle MB each", "PSS alone, MB"],
        [[profile, milliseconds(crowd.first_launch), milliseconds(crowd.last_launch),
          megabytes(crowd.bytes_each), megabytes(crowd.pss_each)]
         for profile, crowd in crowds.items()])
    report.at_most(f"Launch {size}, as a ratio to the first",
                   max(crowd.last_launch / crowd.first_launch for crowd in crowds.values()), 2)
    report.pss_at_most(f"Each of {size} idle jails",
                       max(crowd.pss_each for crowd in crowds.values()),
                       max(crowd.bytes_each for crowd in crowds.values()), 1)
    report.at_most(f"Wake-ups of {size} idle jails in {effort.idle_seconds:g} s",
                   max(crowd.wake_ups for crowd in crowds.values()), 0)


def measure_leaks(report: Report, host: Host, effort: Effort) -> None:
    left = leftovers(effort.churn, threads=4)
    for trace in sorted(left)[:20]:
        print("left behind:", trace)
    report.at_most(f"Processes, mounts and files left by {effort.churn:,} launches", len(left), 0)
