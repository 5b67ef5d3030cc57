"""Times launches in the QEMU guest, for what needs a cgroup: the world has none."""

import platform
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from guest.jail import AS_CALLER, CGROUPS
from guest.machine import Guest, boot
from support import BUILD, paths

from .drivers import CALL, TOOLS, Contender, Samples

LAUNCH_FILES: list[str | Path] = [
    paths.LAUNCHER, paths.LIBEXEC, paths.POLICY, paths.PLUGINS / "hash.so", TOOLS,
    "/usr/bin/bwrap", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/ld.so.cache",
]
PATIENCE = 600


@contextmanager
def guest(files: Sequence[str | Path], counted: bool) -> Iterator[Guest]:
    """A guest that has those files, a launch's own and the libraries of both in its memory.

    Opening any other file is a request to the emulator, even if its contents are cached.
    """
    if platform.machine() != "x86_64":
        raise RuntimeError("the guest is built only on x86-64")
    wanted = shlex.join(map(str, [*LAUNCH_FILES, *files]))
    with boot(BUILD, counted=counted) as booted:
        booted.check(f"""
            switchboard firewall apply
            libraries=$(ldd {wanted} {paths.LIBEXEC}/* 2>/dev/null | grep -o '\\s/[^ ]*' | sort -u)
            find -H {wanted} $libraries -type f -exec touch {{}} +  # the overlay copies them up
        """, PATIENCE)
        yield booted
        booted.check(f"test -d {CGROUPS}")


def launches(booted: Guest, contender: Contender, count: int, cgroups: bool = True) -> Samples:
    # Some folder is covered either way, so that the cgroup is all that differs.
    cover = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"',
             "/mnt" if cgroups else "/sys/fs/cgroup"]
    command = [*cover, *AS_CALLER, str(TOOLS / "driver"), *CALL, *contender.command]
    times = booted.check(f"echo cycle {count} | {shlex.join(command)}", PATIENCE).split()
    return [int(time) / 1e9 for time in times]
