"""Us beside the other sandboxes: one launch at a time, and in fleets."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from support import Host

from . import probes
from .contenders import MATCHES, PLAIN_HASH, bare, bwrap, matched_pairs, ours
from .drivers import (Contender, Driver, cold_launches, driving, interleave, median,
                      percentile, pinned, round_trips)
from .peers import NODE_FOLDER, Peers, firejail
from .report import Report, megabytes, microseconds, milliseconds

PROCESSORS = len(os.sched_getaffinity(0))
FLEET_HEAD = ["", "Jails", "Launch, ms", "p99, ms", "Launches timed", "Launches/s",
              "Round trip, µs", "Calls/s", "Idle MB each"]
NODE_SERVER = ["/usr/bin/node", str(NODE_FOLDER / "server.js")]
SPARE_MEMORY = 2 << 30


def single_launches(report: Report, peers: Peers, rounds: int) -> dict[str, float]:
    """Returns the medians, for the chart."""
    contenders = [bare(PLAIN_HASH), *matched_pairs(PLAIN_HASH, "hash"), firejail(PLAIN_HASH),
                  firejail(PLAIN_HASH, network=False), peers.sandbox_runtime(PLAIN_HASH)]
    warm = Contender("Switchboard, warm pool", ["external", "hash"])
    with driving(contenders) as drivers, Driver(warm, "pool-driver") as pool:
        samples = cold_launches([pool, *drivers], rounds)
    medians = {name: median(times) for name, times in samples.items()}

    def ratio(name: str) -> float:
        offline = name.endswith(("no network", "disconnected"))
        return medians[name] / medians["bwrap, no network" if offline else "bwrap"]

    report.section(
        "One launch",
        f"The C plugin, {rounds} interleaved rounds. Those with no network are compared with "
        "bwrap without one. Before each of its launches, sandbox-runtime takes a further "
        f"{milliseconds(peers.wrapping_time(PLAIN_HASH))} ms to wrap the command.",
        ["", "Median, ms", "p99, ms", "Ratio to bwrap"],
        [[name, milliseconds(medians[name]), milliseconds(percentile(times, 99)),
          f"{ratio(name):.2f}"] for name, times in samples.items()])
    for name, match in MATCHES.items():
        report.at_most(f"Cold launch, {name.split()[-1]}, as a ratio to {match}", ratio(name), 1.5)
    report.at_most("Warm launch, as a ratio to no sandbox",
                   medians[warm.name] / medians["no sandbox"], 1)
    return medians


def _grow(drivers: Sequence[Driver], size: int) -> None:
    for driver in drivers:
        while driver.held < size:
            if probes.available_memory() < SPARE_MEMORY:
                raise MemoryError
            driver.order("hold", min(25, size - driver.held))


def _measure_fleets(drivers: Sequence[Driver], size: int, rounds: int) -> list[list[str]]:
    """Each driver holds one server fewer than `size`, and then `size`."""
    launches = cold_launches(drivers, rounds)
    batch = PROCESSORS * max(1, rounds // 20)
    churns = interleave(drivers, 2, lambda driver: driver.order("churn", batch, PROCESSORS))
    _grow(drivers, size)
    memory = {driver.name: probes.memory(driver.servers()) / size for driver in drivers}
    count = max(1, 500 // size)
    with pinned(drivers):
        trips = round_trips(drivers, 10)
        waves = interleave(drivers, 3, lambda driver: driver.order("waves", count))
    return [[name, f"{size:,}", milliseconds(median(times)), milliseconds(percentile(times, 99)),
             str(len(times)), f"{batch / median(churns[name]):,.0f}",
             microseconds(median(trips[name])), f"{count * size / median(waves[name]):,.0f}",
             megabytes(memory[name])] for name, times in launches.items()]


def _fleets(groups: Sequence[tuple[int, Sequence[Contender]]], rounds: int) -> list[list[str]]:
    """A group is a size and those who run side by side at it. Fleets grow from group to group."""
    rows: list[list[str]] = []
    with ExitStack() as stack:
        drivers: dict[str, Driver] = {}
        for size, contenders in groups:
            names = [contender.name for contender in contenders]
            for name in set(drivers) - set(names):
                drivers.pop(name).close()
            for contender in contenders:
                if contender.name not in drivers:
                    drivers[contender.name] = stack.enter_context(Driver(contender))
            chosen = [drivers[name] for name in names]
            try:
                _grow(chosen, size - 1)
                rows += _measure_fleets(chosen, size, rounds)
            except MemoryError:
                rows += [[name, f"{size:,}", "too little memory", *[""] * 6] for name in names]
    return rows


def _line_up(program: Sequence[str], plugin: str, peers: Peers) -> list[Contender]:
    return [ours(plugin), bare(program), bwrap(program), firejail(program),
            peers.sandbox_runtime(program)]


def c_fleets(report: Report, peers: Peers, sizes: Sequence[int], rounds: int) -> None:
    everyone = _line_up(PLAIN_HASH, "hash", peers)
    report.section("Many jails: the C plugin", "Each holds that many jails, side by side.",
                   FLEET_HEAD, _fleets([(size, everyone) for size in sizes], rounds))


def node_fleets(report: Report, host: Host, peers: Peers, sizes: Sequence[int], rounds: int,
                exhaustive: bool) -> None:
    host.manifest("node-hash", f"[plugin]\nprofiles = external\ncommand = {' '.join(NODE_SERVER)}")
    everyone = _line_up(NODE_SERVER, "node-hash", peers)
    groups = [(size, everyone) for size in sizes[:-1]]
    groups += [(sizes[-1], [each]) for each in (everyone if exhaustive else everyone[:1])]
    note = f"Side by side up to {sizes[-2]:,}. At {sizes[-1]:,} memory allows one at a time"
    note += "." if exhaustive else ", and the others are left to `--exhaustive`."
    report.section("Many jails: the Node server", note, FLEET_HEAD, _fleets(groups, rounds))
