"""How much each part of the benchmark measures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    rounds: int  # of the quickest launches; slower things get a share of it
    fleet: int  # idle jails over which memory is averaged
    crowd: int
    idle_seconds: float
    churn: int  # launches that must leave nothing

    def share(self, divisor: int) -> int:
        return max(1, self.rounds // divisor)


# The idle time outlasts the default start-up limit, whose timer must not wake a jail.
FULL = Effort(rounds=200, fleet=100, crowd=1000, idle_seconds=11, churn=10_000)
SMALL = Effort(rounds=20, fleet=20, crowd=20, idle_seconds=1, churn=60)
