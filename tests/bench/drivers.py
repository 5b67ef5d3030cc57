"""Gives orders to driver.c, and interleaves the measurements of several drivers."""

import math
import os
import random
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from support import BUILD, CALLER, Host, spawn

from . import probes

# Below /usr, which is all that the hand-written bwrap command shows.
TOOLS = Path("/usr/local/lib/mcp-bench")
CALL = ("sha256", '{"text":"abc"}')

Samples = list[float]


def install_tools(host: Host) -> None:
    host.copy(BUILD / "tests/bench/tools", TOOLS)


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)


class Driver:
    """A driver that runs as the caller. Its servers end with it."""

    def __init__(self, contender: Contender, program: str = "driver",
                 call: Sequence[str] = CALL) -> None:
        self.name = contender.name
        self.held = 0
        self.process = spawn([TOOLS / program, *call, *contender.command], user=CALLER,
                             env=contender.environment, stderr=None)

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, failure: object, *rest: object) -> None:
        if failure:
            self.process.kill()
        self.close()

    def close(self) -> None:
        if self.process.returncode is None:
            self.process.communicate()

    def servers(self) -> list[int]:
        """Every process that the held servers consist of."""
        return probes.descendants(self.process.pid)

    def order(self, word: str, *numbers: int) -> Samples:
        """The driver's answer, in seconds."""
        assert self.process.stdin and self.process.stdout
        print(word, *numbers, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer.endswith("\n"):
            raise RuntimeError(f"{self.name} failed at: {word} {numbers}")
        self.held += numbers[0] if word == "hold" else 0
        return [int(number) / 1e9 for number in answer.split()]


def interleave(drivers: Sequence[Driver], rounds: int,
               measure: Callable[[Driver], Samples]) -> dict[str, Samples]:
    """Measures each driver once a round, in a new order, so that none always follows another."""
    shuffler = random.Random(1)
    samples: dict[str, Samples] = {driver.name: [] for driver in drivers}
    for _ in range(rounds):
        for driver in shuffler.sample(list(drivers), len(drivers)):
            samples[driver.name] += measure(driver)
    return samples


def cold_launches(drivers: Sequence[Driver], rounds: int) -> dict[str, Samples]:
    interleave(drivers, 1, lambda driver: driver.order("cycle", 1))  # fills the page cache
    return interleave(drivers, rounds, lambda driver: driver.order("cycle", 1))


@contextmanager
def pinned(drivers: Sequence[Driver], apart: bool = False) -> Iterator[None]:
    """Puts the drivers on one processor, and their servers on the same or, `apart`, on another.

    Left alone, the scheduler's choice between the two changes a call more than a sandbox does.
    """
    everywhere = os.sched_getaffinity(0)
    callers = [driver.process.pid for driver in drivers]
    servers = [pid for driver in drivers for pid in driver.servers()]
    probes.pin(callers, {min(everywhere)})
    probes.pin(servers, {max(everywhere) if apart else min(everywhere)})
    yield
    probes.pin(callers + servers, everywhere)


def round_trips(drivers: Sequence[Driver], rounds: int) -> dict[str, Samples]:
    return interleave(drivers, rounds, lambda driver: driver.order("trips", 50)[10:])


@contextmanager
def driving(contenders: Iterable[Contender]) -> Iterator[list[Driver]]:
    with ExitStack() as stack:
        yield [stack.enter_context(Driver(contender)) for contender in contenders]


def median(samples: Samples) -> float:
    return statistics.median(samples)


def percentile(samples: Samples, percent: int) -> float:
    """By nearest rank, so the 99th of up to 100 samples is the slowest or the one before it."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]
