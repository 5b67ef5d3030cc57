"""What jails take of the whole machine's memory, the kernel's share included."""

import time

from . import probes
from .drivers import Contender, Driver


def settled() -> int:
    """The memory in use. The kernel frees in the background, so wait until no more comes back."""
    after = probes.used_memory()
    while True:
        time.sleep(0.5)
        before, after = after, probes.used_memory()
        if after > before - (1 << 19):
            return after


def of_idle_jail(contender: Contender, jails: int) -> float:
    with Driver(contender) as driver:
        driver.order("hold", 1)  # what all of them share is paid for here
        before = settled()
        driver.order("hold", jails)
        return (settled() - before) / jails
