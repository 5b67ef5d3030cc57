"""What must hold for many jails. test_scale.py checks the parts that are not timed."""

import contextlib
import time

from support import wait_until

from . import probes
from .contenders import PLAIN_HASH, bare, bwrap, ours
from .drivers import Contender, Driver, Samples, driving, median, pinned, round_trips
from .report import Report, megabytes, microseconds, milliseconds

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


def _settled_memory() -> int:
    """The kernel frees ended jails in the background, so wait until no more comes back."""
    before, after = 0, probes.available_memory()
    while after > before + (1 << 20):
        time.sleep(1)
        before, after = after, probes.available_memory()
    return after


def _crowd(report: Report, profile: str, size: int, idle_seconds: float) -> list[str]:
    with Driver(ours("hash", profile)) as driver:
        first = median(driver.order("cycle", 50))
        available = _settled_memory()
        driver.order("hold", size - 1)
        last = median(driver.order("cycle", 50))
        driver.order("hold", 1)
        pids = driver.servers()
        woken = wake_ups(pids, idle_seconds)
        memory = probes.memory(pids) / size
        with_kernel = (available - probes.available_memory()) / size
    report.at_most(f"Launch {size:,} as a ratio to the first, {profile}", last / first, 2)
    report.at_most(f"MB for each of {size:,} idle jails, {profile}", memory / 1e6, 1)
    report.at_most(f"Wake-ups of {size:,} idle jails in {idle_seconds:g} s, {profile}", woken, 0)
    return [profile, milliseconds(first), milliseconds(last), f"{len(pids) / size:g}",
            megabytes(memory), megabytes(with_kernel)]


def crowds(report: Report, size: int, idle_seconds: float) -> None:
    report.section(
        f"{size:,} jails at once",
        "The C plugin, with no other sandbox running. The last column is the fall in the machine's "
        "available memory, so it counts the kernel's namespaces, mounts and page tables.",
        ["", "First launch, ms", "Last launch, ms", "Processes each", "PSS each, MB",
         "With the kernel's, MB"],
        [_crowd(report, profile, size, idle_seconds) for profile in PROFILES])


def _round_trips(contenders: list[Contender], rounds: int, apart: bool) -> dict[str, float]:
    """Over several sets of processes, since where one lies in memory changes its speed."""
    medians: dict[str, Samples] = {contender.name: [] for contender in contenders}
    for _ in range(7):
        with driving(contenders) as drivers:
            for driver in drivers:
                driver.order("hold", 1)
            with pinned(drivers, apart):
                for name, times in round_trips(drivers, rounds).items():
                    medians[name].append(median(times))
    return {name: median(times) for name, times in medians.items()}


def round_trip(report: Report, rounds: int) -> None:
    free, jailed = bare(PLAIN_HASH), ours("hash")
    detached = Contender("no sandbox, in a new session", ["/usr/bin/setsid", *PLAIN_HASH])
    contenders = [free, detached, bwrap(PLAIN_HASH), jailed]
    placements = {"one processor": _round_trips(contenders, rounds, apart=False),
                  "two processors": _round_trips(contenders, rounds, apart=True)}
    report.section(
        "One call",
        "Nothing stands between caller and plugin. Where the kernel has autogroups, a new session "
        "is a scheduling group of its own, and switching between groups costs a little.",
        ["", *(f"Round trip on {place}, µs" for place in placements)],
        [[each.name, *(microseconds(times[each.name]) for times in placements.values())]
         for each in contenders])
    for place, times in placements.items():
        report.at_most(f"Round trip on {place}, as a ratio to no sandbox",
                       times[jailed.name] / times[free.name], 1.05)


def leaks(report: Report, launches: int, threads: int) -> None:
    left = leftovers(launches, threads)
    for trace in sorted(left)[:20]:
        print("left behind:", trace)
    report.at_most(f"Processes, mounts and files left by {launches:,} launches", len(left), 0)
