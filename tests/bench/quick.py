"""The cold launch against bwrap's and nothing else, for tuning: `make bench-quick`."""

import argparse

from support import Host

from .contenders import MATCHES, PLAIN_HASH, matched_pairs
from .drivers import cold_launches, driving, install_tools, median, percentile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int)
    rounds = parser.parse_args().rounds
    with Host() as host:
        install_tools(host)
        with driving(matched_pairs(PLAIN_HASH, "hash")) as drivers:
            samples = cold_launches(drivers, rounds)

    print(f"Spawn to first reply in ms, {rounds} interleaved rounds. p10 suffers least from load.")
    print(f"{'':26}{'p10':>8}{'median':>8}{'p99':>8}{'p10 ratio':>12}{'median ratio':>14}")
    for name, times in samples.items():
        values = (percentile(times, 10), median(times), percentile(times, 99))
        figures = "".join(f"{value * 1e3:8.2f}" for value in values)
        base = samples[MATCHES.get(name, name)]
        print(f"{name:26}{figures}{percentile(times, 10) / percentile(base, 10):12.2f}"
              f"{median(times) / median(base):14.2f}")


if __name__ == "__main__":
    main()
