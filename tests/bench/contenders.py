"""The ways to start a server that the benchmark compares."""

from collections.abc import Mapping, Sequence

from support import Host, launcher, paths, run, switchboard

from .drivers import TOOLS, Contender

PLAIN_HASH = [str(TOOLS / "hash")]

BWRAP_OPTIONS = """
    --die-with-parent --new-session --clearenv --ro-bind /usr /usr
    --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin
    --proc /proc --dev /dev --tmpfs /tmp
""".split()

ALLOW = "[tools]\nallow = sha*\n"
EVERY_RULE = ALLOW + "pin = yes\nwithhold = sampling\n[arguments]\nshort = sha256 text a*\n"


def bare(program: Sequence[str]) -> Contender:
    return Contender("no sandbox", program)


def bwrap(program: Sequence[str], network: bool = True) -> Contender:
    sharing = ["--share-net"] if network else []
    return Contender("bwrap" if network else "bwrap, no network",
                     ["/usr/bin/bwrap", "--unshare-all", *sharing, *BWRAP_OPTIONS, *program])


def ours(plugin: str, profile: str = "external") -> Contender:
    return Contender(f"Switchboard, {profile}", launcher(profile, plugin))


def hash_with(host: Host, manifests: Mapping[str, str]) -> list[Contender]:
    """The C plugin in the external profile, once for each name and its sections of a manifest."""
    contenders = []
    for number, (name, sections) in enumerate(manifests.items()):
        plugin = host.library(f"hash-{number}", paths.PLUGINS / "hash.so")
        host.manifest(plugin, f"[plugin]\nprofiles = external\n{sections}")
        if "[credentials]" in sections:
            host.secrets(plugin, "TOKEN=unused-placeholder\n")
        if "pin = yes" in sections:
            host.preserve(paths.POLICY / "tools" / f"{plugin}.json")
            switchboard("tools", "pin", plugin, check=True)
        contenders.append(Contender(name, launcher("external", plugin)))
    return contenders


def version_of(program: str) -> str:
    first_line = run([program, "--version"], check=True).stdout.splitlines()[0]
    return str(first_line.split()[-1].lstrip("v"))
