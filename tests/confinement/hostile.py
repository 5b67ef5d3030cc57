"""Drives the hostile plugin, in the real jail or in one that lacks a layer."""

import textwrap
from typing import Any

from support import BUILD, Host, Session, launcher, paths

PRODUCTS = BUILD / "tests/confinement"
LIBRARY = paths.PLUGINS / "hostile.so"


def install(host: Host, manifest: str = "") -> None:
    """`manifest` continues the [plugin] section, and may open others."""
    host.library("hostile", PRODUCTS / "hostile.so")
    head = "[plugin]\nprofiles = disconnected, local, external\n"
    host.manifest("hostile", head + textwrap.dedent(manifest) + "\n")


def leave_out(host: Host, layer: str) -> None:
    """Puts a test build of the loader in the place of the real one, in this world and test."""
    host.copy(PRODUCTS / f"loader-without-{layer}", paths.LIBEXEC / "loader")


class Hostile(Session):
    def __init__(self, profile: str = "disconnected", *, jailed: bool = True,
                 **options: Any) -> None:
        """With jailed=False it runs as the profile's user, with no launcher and no layer."""
        if jailed:
            super().__init__(launcher(profile, "hostile"), modern=True, **options)
        else:
            script = f"import ctypes; ctypes.CDLL('{LIBRARY}').mcp_main()"
            super().__init__(["/usr/bin/python3", "-I", "-c", script], modern=True,
                             user=f"mcp-{profile}", **options)

    def __enter__(self) -> "Hostile":
        return self

    def attempt(self, name: str, target: object = "", place: str = "main") -> str:
        """Gives "allowed", or the name of an errno or, from a child, of a signal."""
        outcome = self._text("attempt", {"name": name, "target": str(target), "from": place})
        assert outcome != "unknown", f"the plugin has no attempt named {name}"
        return outcome

    def hog(self, name: str, **arguments: object) -> tuple[int, str]:
        """How much it took, and the errno that stopped it or "allowed"."""
        taken, outcome = self._text("hog", {"name": name, **arguments}).split()
        return int(taken), outcome

    def _text(self, tool: str, arguments: dict[str, object]) -> str:
        result = self.call(tool, arguments)
        assert not result.get("isError"), result
        return str(result["content"][0]["text"])
