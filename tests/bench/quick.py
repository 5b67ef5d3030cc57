"""The cold launch against bwrap's and nothing else, for tuning: `make bench-quick`."""

import argparse
from contextlib import ExitStack

from support import Host

from .contenders import MATCHES, PLAIN_HASH, matched_pairs
from .drivers import Driver, cold_launches, install_tools, median, percentile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int)
    rounds = parser.parse_args().rounds
    with Host() as host, ExitStack() as stack:
        install_tools(host)
        drivers = [stack.enter_context(Driver(each)) for each in matched_pairs(PLAIN_HASH, "hash")]
        samples = cold_launches(drivers, rounds)

    print(f"Spawn to first reply in ms, {rounds} interleaved rounds. p10 suffers least from load.")
    print(f"{'':26}{'p10':>8}{'median':>8}{'p99':>8}{'p10 ratio':>12}{'median ratio':>14}")
    for name, times in samples.items():
        figures = "".join(f"{value * 1e3:8.2f}"
                          for value in (percentile(times, 10), median(times), percentile(times, 99)))
        base = samples[MATCHES.get(name, name)]
        print(f"{name:26}{figures}{percentile(times, 10) / percentile(base, 10):12.2f}"
              f"{median(times) / median(base):14.2f}")


if __name__ == "__main__":
    main()
