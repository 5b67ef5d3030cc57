"""The whole benchmark. It rewrites docs/performance.md, and fails if a target is missed."""

import argparse
import os
import platform
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support import BUILD, ROOT, Host

from . import cgroups, chart, comparison, egress, gateway, guard, scale
from .drivers import install_tools
from .peers import Peers
from .report import Report

PAGE = ROOT / "docs/performance.md"


@dataclass(frozen=True)
class Effort:
    sizes: tuple[int, ...]
    rounds: int
    idle_seconds: float
    launches: int


# The idle time outlasts the default start-up limit, whose timer must not wake a jail.
FULL = Effort(sizes=(1, 10, 100, 1000), rounds=200, idle_seconds=11, launches=10_000)
SMALL = Effort(sizes=(1, 3, 5), rounds=20, idle_seconds=1, launches=60)


def busy_share() -> float:
    """How much of the processors' next second goes to others."""
    def ticks() -> tuple[int, int]:
        counts = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        return sum(counts), counts[3] + counts[4]

    total, idle = ticks()
    time.sleep(1)
    total_after, idle_after = ticks()
    return 1 - (idle_after - idle) / (total_after - total)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"Measured on {comparison.PROCESSORS} processors "
            f"({model[1] if model else platform.machine()}) with {memory:.0f} GiB and Linux "
            f"{platform.release().split('-')[0]}, against {Peers.versions()}.")


def measure(report: Report, effort: Effort, exhaustive: bool) -> tuple[str, dict[str, float]]:
    with Host() as host:
        install_tools(host)
        peers = Peers(host)
        peers.check_confinement()
        medians = comparison.single_launches(report, peers, effort.rounds)
        scale.round_trip(report, effort.rounds // 10)
        scale.crowds(report, effort.sizes[-1], effort.idle_seconds)
        scale.leaks(report, effort.launches, min(64, 2 * comparison.PROCESSORS))
        comparison.c_fleets(report, peers, effort.sizes, effort.rounds // 5)
        comparison.node_fleets(report, host, peers, effort.sizes, effort.rounds // 20, exhaustive)
        egress.measure(report, host, effort.rounds // 2, effort.rounds)
        guard.measure(report, host, effort.rounds // 2)
        gateway.measure(report, host, effort.rounds // 10, effort.sizes[-1])
        cgroups.measure(report, max(1, effort.rounds // 100))
        machine = describe_machine()
    return machine, medians


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench BENCH=", description=__doc__)
    parser.add_argument("--small", action="store_true", help="try the benchmark itself out")
    parser.add_argument("--exhaustive", action="store_true", help="1,000 Node servers for all")
    options = parser.parse_args()
    busy = busy_share() > 0.25
    folder = BUILD / "tests/bench" if options.small or busy else PAGE.parent
    if busy:
        print("The machine is busy, so these figures will stay out of the manual.\n")

    report = Report()
    machine, medians = measure(report, SMALL if options.small else FULL, options.exhaustive)
    title = "From asking for the C plugin to its first reply (median)"
    (folder / "performance.svg").write_text(chart.draw(title, medians))
    report.write(PAGE, folder / PAGE.name, f"{machine}\n\n![{title}](performance.svg)")
    print(report.targets())
    print(f"Wrote {os.path.relpath(folder / PAGE.name, ROOT)} and its chart.")
    for miss in report.missed:
        print("MISSED:", miss, file=sys.stderr)
    return 1 if report.missed else 0


sys.exit(main())
