"""Times launches in the QEMU guest, for what needs a cgroup: the world has none."""

import platform
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from guest.jail import AS_CALLER, CGROUPS
from guest.machine import Guest, boot
from support import BUILD, paths, run

from .drivers import CALL, TOOLS, Contender, Samples

LAUNCH_FILES: list[str | Path] = [
    paths.LAUNCHER, *paths.LIBEXEC.iterdir(), *paths.PROFILES.iterdir(), paths.PLUGINS / "hash.so",
    TOOLS / "hash", "/usr/bin/bwrap", *(path for path in Path("/etc").iterdir() if path.is_file()),
]
PATIENCE = 600
SERVICE = "/sys/fs/cgroup/chat.service"


@contextmanager
def guest(files: Sequence[str | Path], counted: bool) -> Iterator[Guest]:
    """A guest that has those files, a launch's own and the libraries of both in its memory.

    Opening any other file is a request to the emulator, even if its contents are cached.
    """
    if platform.machine() != "x86_64":
        raise RuntimeError("the guest is built only on x86-64")
    wanted = [*LAUNCH_FILES, *files]
    # ldd fails at what is not a program, and goes on.
    libraries = set(re.findall(r"\s(/\S+) \(0x", run(["ldd", *wanted]).stdout))
    with boot(BUILD, counted=counted) as booted:
        # The guest's overlay copies a file into its memory when the file is changed.
        booted.check(shlex.join(["touch", "--no-create", *map(str, wanted), *libraries]), PATIENCE)
        # Each launch lists this folder, and a listing is such a request too.
        booted.check("[ ! -d /usr/lib/jvm ] || mount -t tmpfs -o mode=755 none /usr/lib/jvm")
        # The kernel accounts for nothing in the top cgroup, where no real caller runs.
        booted.check(f"""mkdir {SERVICE}
                         echo +memory +cpu +pids +io >{SERVICE}/../cgroup.subtree_control""")
        yield booted
        booted.check(f"test -d {CGROUPS}")


def launches(booted: Guest, contender: Contender, count: int, cgroups: bool = True) -> Samples:
    # Some folder is covered either way, so that the cgroup is all that differs.
    cover = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"',
             "/mnt" if cgroups else "/sys/fs/cgroup"]
    command = [*cover, *AS_CALLER, str(TOOLS / "driver"), *CALL, *contender.command]
    times = booted.check(f"""echo 0 >{SERVICE}/cgroup.procs
                             echo cycle {count} | {shlex.join(command)}""", PATIENCE).split()
    return [int(time) / 1e9 for time in times]
