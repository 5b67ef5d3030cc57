"""What a cgroup and its limits add. The world has none, so these parts run in the QEMU guest."""

import platform
import random
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from guest.jail import AS_CALLER, CGROUPS
from guest.machine import Guest, boot
from support import BUILD, Host, paths

from .contenders import PLAIN_HASH, bwrap, ours
from .drivers import CALL, TOOLS, Contender, Samples, median
from .effort import Effort
from .report import Report, figure, milliseconds

# Both sides get a mount namespace and one more mount, so that the cgroup is all that differs.
COVER = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"']
WITHOUT, WITH = "Switchboard, no cgroup", "Switchboard, with its cgroup"
LAUNCH_FILES = [paths.LAUNCHER, paths.LIBEXEC, paths.POLICY, paths.PLUGINS / "hash.so", TOOLS,
                "/usr/bin/bwrap", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf",
                "/etc/ld.so.cache"]
BATCH = 5


@contextmanager
def _guest(files: Sequence[str | Path], counted: bool) -> Iterator[Guest]:
    """A guest that has those files, and the libraries that they need, in its own memory.

    Opening any other file is a request to the emulator, even if its contents are cached.
    """
    if platform.machine() != "x86_64":
        raise RuntimeError("the guest is built only on x86-64")
    listing = f"find -H {shlex.join(map(str, files))} -type f"
    with boot(BUILD, counted=counted) as guest:
        guest.check(f"""
            switchboard firewall apply
            libraries=$(ldd /usr/bin/bwrap /usr/bin/node {paths.LAUNCHER} {paths.LIBEXEC}/* \\
                        2>/dev/null | grep -o '\\s/[^ ]*' | sort -u)
            {listing} -exec touch -c $libraries {{}} +  # the overlay copies what is changed
        """, timeout=600)
        yield guest
        guest.check(f"test -d {CGROUPS}")


def _launches(guest: Guest, contender: Contender, count: int) -> Samples:
    covered = "/sys/fs/cgroup" if contender.name == WITHOUT else "/mnt"
    command = [*COVER, covered, *AS_CALLER, str(TOOLS / "driver"), *CALL, *contender.command]
    times = guest.check(f"echo cycle {count} | {shlex.join(command)}", timeout=600).split()
    return [int(time) / 1e9 for time in times]


def _launch_times(contenders: Sequence[Contender], rounds: int, counted: bool) -> dict[str, float]:
    """In batches without their first launch, so each pays for clearing up after its own kind."""
    shuffler = random.Random(1)
    samples: dict[str, Samples] = {contender.name: [] for contender in contenders}
    with _guest(LAUNCH_FILES, counted) as guest:
        for _ in range(rounds):
            for contender in shuffler.sample(list(contenders), len(contenders)):
                samples[contender.name] += _launches(guest, contender, 1 + BATCH)[1:]
    return {name: median(times) for name, times in samples.items()}


def measure_launch(report: Report, host: Host, effort: Effort) -> None:
    command = ours("hash").command
    contenders = [bwrap(PLAIN_HASH), Contender(WITHOUT, command), Contender(WITH, command)]
    real = _launch_times(contenders, effort.share(25), counted=False)
    counted = _launch_times(contenders, effort.share(100), counted=True)
    report.section(
        "What does a cgroup add to a launch?",
        "The C plugin in the external profile, in [a guest](#the-guest) with one emulated "
        f"processor: {BATCH * effort.share(25)} launches each in real time, and "
        f"{BATCH * effort.share(100)} by the counted clock. Only the ratios carry over to a real "
        "machine.",
        ["", "Real ms", "Ratio", "Counted ms", "Ratio"],
        [[name, milliseconds(real[name]), figure(real[name] / real[WITHOUT]),
          milliseconds(counted[name]), figure(counted[name] / counted[WITHOUT])] for name in real])
    report.at_most("Cold launch with a cgroup, as a ratio to one without, in a guest",
                   real[WITH] / real[WITHOUT], 1.15)
