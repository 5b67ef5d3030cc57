"""What the guard costs a call, an idle jail and a launch. `make bench-guard` runs this alone."""

import dataclasses
import sys

from support import Host, paths, switchboard

from . import probes
from .contenders import ours
from .drivers import cold_launches, driving, install_tools, median, pinned, round_trips
from .report import Report, megabytes, microseconds, milliseconds

PLAIN = "no guard"
VARIANTS = {
    PLAIN: "",
    "`allow`": "[tools]\nallow = sha*\n",
    "`pin`, `withhold` and `[arguments]`":
        "[tools]\npin = yes\nwithhold = sampling\n[arguments]\nshort = sha256 text a*\n",
}
JAILS = 100


def measure(report: Report, host: Host, rounds: int) -> None:
    contenders = []
    for number, (name, manifest) in enumerate(VARIANTS.items()):
        plugin = host.library(f"guard-{number}", paths.PLUGINS / "hash.so")
        host.manifest(plugin, f"[plugin]\nprofiles = external\n{manifest}")
        host.preserve(paths.POLICY / "tools" / f"{plugin}.json")
        switchboard("tools", "pin", plugin, check=True)
        contenders.append(dataclasses.replace(ours(plugin), name=name))
    with driving(contenders) as drivers:
        launches = cold_launches(drivers, rounds)
        for driver in drivers:
            driver.order("hold", 1)
        with pinned(drivers):
            calls = {name: median(times) for name, times in round_trips(drivers, rounds).items()}
        for driver in drivers:
            driver.order("hold", JAILS - 1)
        memory = {driver.name: probes.memory(driver.servers()) / JAILS for driver in drivers}
    report.section(
        "The guard",
        f"The C plugin. Calls are medians on one processor, each with its two lines in the record. "
        f"Memory is the proportional set size of {JAILS} idle jails of each kind.",
        ["", "Call, µs", "Idle MB each", "Launch, ms"],
        [[name, microseconds(calls[name]), megabytes(memory[name]),
          milliseconds(median(launches[name]))] for name in VARIANTS])
    report.at_most("µs that the guard adds to a small call",
                   (max(calls.values()) - calls[PLAIN]) * 1e6, 60)
    report.at_most("MB that the guard adds to an idle jail",
                   (max(memory.values()) - memory[PLAIN]) / 1e6, 0.6)


def main() -> int:
    report = Report()
    with Host() as host:
        install_tools(host)
        measure(report, host, 100)
    print(report.targets())
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
