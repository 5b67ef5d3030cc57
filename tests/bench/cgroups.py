"""What a cgroup adds to a launch. The world has none, so this runs in the QEMU guest."""

import shlex

from guest.machine import Guest, boot
from support import BUILD, CALLER

from .contenders import PLAIN_HASH, bwrap, ours
from .drivers import CALL, TOOLS, Contender, Samples, median
from .report import Report, milliseconds

HIDE_CGROUPS = ["unshare", "--mount", "sh", "-c",
                'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"', "sh"]
AS_CALLER = ["setpriv", f"--reuid={CALLER}", f"--regid={CALLER}", "--init-groups"]


def _launches(guest: Guest, contender: Contender, prefix: list[str], count: int) -> Samples:
    command = [*prefix, *AS_CALLER, str(TOOLS / "driver"), *CALL, *contender.command]
    times = guest.check(f"echo cycle {count + 1} | {shlex.join(command)}").split()
    return [int(time) / 1e9 for time in times[1:]]


def measure(report: Report, rounds: int) -> None:
    if not (BUILD / "tests/guest/initramfs").exists():
        print("The cgroup's cost is not measured: the guest is built only on x86-64.\n")
        return
    variants: dict[str, tuple[Contender, list[str]]] = {
        "bwrap": (bwrap(PLAIN_HASH), []),
        "Switchboard, external, no cgroup": (ours("hash"), HIDE_CGROUPS),
        "Switchboard, external, with its cgroup": (ours("hash"), []),
    }
    samples: dict[str, Samples] = {name: [] for name in variants}
    with boot(BUILD) as guest:
        guest.check("switchboard firewall apply")
        for _ in range(rounds):
            for name, (contender, prefix) in variants.items():
                samples[name] += _launches(guest, contender, prefix, 5)
        guest.check("test -d /sys/fs/cgroup/mcp-switchboard")
        kernel = guest.check("uname -r").strip()
    report.section(
        "With a cgroup",
        f"Linux {kernel} in QEMU, with an emulated processor and files over 9p, {5 * rounds} "
        "launches each. Only the ratios mean anything, and they only roughly.",
        ["", "Median, ms", "Ratio to bwrap"],
        [[name, milliseconds(median(times)), f"{median(times) / median(samples['bwrap']):.2f}"]
         for name, times in samples.items()])
