"""Sets up the other sandboxes in the world, and checks that every sandbox confines."""

import json
import shlex
import timeit
from collections.abc import Sequence
from pathlib import Path

from support import BUILD, CALLER, Host, run

from .contenders import bare, bwrap, ours, version_of
from .drivers import TOOLS, Contender, median

FIREJAIL_OPTIONS = """
    --quiet --noprofile --private --private-tmp --private-dev --caps.drop=all --nonewprivs
    --noroot --seccomp
""".split()
NODE_FOLDER = TOOLS / "node"
SECRET = Path("/home", CALLER, "secret")
PROBE = f"readlink /proc/self/ns/mnt /proc/self/ns/pid; cat {SECRET} 2>/dev/null || echo hidden"


def firejail(program: Sequence[str]) -> Contender:
    # In a pid namespace firejail takes itself to be sandboxed already and runs the program bare,
    # unless it is told that the namespace is a container's.
    return Contender("firejail", ["/usr/bin/firejail", *FIREJAIL_OPTIONS, *program],
                     {"container": "lxc"})


class Peers:
    def __init__(self, host: Host) -> None:
        self._host = host
        # Into the world's overlays, so the setuid bit never reaches the machine.
        for folder in ("etc", "usr"):
            run(["cp", "-R", f"{BUILD}/tests/bench/peers/{folder}/.", f"/{folder}"], check=True)
        Path("/usr/bin/firejail").chmod(0o4755)
        host.copy(BUILD / "tests/bench/node", NODE_FOLDER)
        self._wrapper = host.spawn(["node", NODE_FOLDER / "wrap.js"], user=CALLER, stderr=None)

    def sandbox_runtime(self, program: Sequence[str]) -> Contender:
        assert self._wrapper.stdin and self._wrapper.stdout
        print(shlex.join(program), file=self._wrapper.stdin, flush=True)
        wrapped = json.loads(self._wrapper.stdout.readline())
        return Contender("sandbox-runtime", ["/bin/sh", "-c", wrapped])

    def wrapping_time(self, program: Sequence[str]) -> float:
        return median(timeit.repeat(lambda: self.sandbox_runtime(program), number=1, repeat=15))

    def check_confinement(self) -> None:
        """Each sandbox must have its own mounts and processes, and hide the caller's home."""
        self._host.write(SECRET, "seen\n", owner=CALLER)
        program = ["/bin/sh", "-c", PROBE]
        plugin = self._host.shell_plugin(PROBE)

        def look(contender: Contender) -> list[str]:
            return str(run(contender.command, user=CALLER, env=contender.environment,
                           check=True).stdout).split()

        outside = look(bare(program))
        for contender in (bwrap(program), bwrap(program, network=False), firejail(program),
                          self.sandbox_runtime(program), ours(plugin),
                          ours(plugin, "disconnected")):
            inside = look(contender)
            if len(inside) != len(outside) or set(inside) & set(outside):
                raise RuntimeError(f"{contender.name} does not confine: {inside}, and {outside}")

    @staticmethod
    def versions() -> str:
        package = NODE_FOLDER / "node_modules/@anthropic-ai/sandbox-runtime/package.json"
        return (f"firejail {version_of('firejail')} and sandbox-runtime "
                f"{json.loads(package.read_text())['version']}")
