"""The ways to start a server that the benchmark compares."""

from collections.abc import Sequence

from support import launcher

from .drivers import TOOLS, Contender

PLAIN_HASH = [str(TOOLS / "hash")]

BWRAP_OPTIONS = """
    --die-with-parent --new-session --clearenv --ro-bind /usr /usr
    --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin
    --proc /proc --dev /dev --tmpfs /tmp
""".split()

# Each of our profiles, and the bwrap command that it is held against.
MATCHES = {"Switchboard, external": "bwrap", "Switchboard, disconnected": "bwrap, no network"}


def bare(program: Sequence[str]) -> Contender:
    return Contender("no sandbox", program)


def bwrap(program: Sequence[str], network: bool = True) -> Contender:
    sharing = ["--share-net"] if network else []
    return Contender("bwrap" if network else "bwrap, no network",
                     ["/usr/bin/bwrap", "--unshare-all", *sharing, *BWRAP_OPTIONS, *program])


def ours(plugin: str, profile: str = "external") -> Contender:
    return Contender(f"Switchboard, {profile}", launcher(profile, plugin))


def matched_pairs(program: Sequence[str], plugin: str) -> list[Contender]:
    return [bwrap(program), ours(plugin),
            bwrap(program, network=False), ours(plugin, "disconnected")]
