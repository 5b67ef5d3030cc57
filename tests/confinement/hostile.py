"""Drives the hostile plugin, in the real jail or in one that lacks a layer."""

import textwrap
from abc import ABC, abstractmethod
from typing import Any

from support import BUILD, Host, Session, launcher, paths
from support.process import Command

PRODUCTS = BUILD / "tests/confinement"
LIBRARY = paths.PLUGINS / "hostile.so"


def manifest(rest: str = "") -> str:
    """`rest` continues the [plugin] section, and may open others."""
    return f"[plugin]\nprofiles = disconnected, local, external\n{textwrap.dedent(rest)}\n"


def install(host: Host, rest: str = "") -> None:
    host.library("hostile", PRODUCTS / "hostile.so")
    host.manifest("hostile", manifest(rest))


def leave_out(host: Host, layer: str) -> None:
    """Puts a test build of the loader in the place of the real one, in this world and test."""
    host.copy(PRODUCTS / f"loader-without-{layer}", paths.LIBEXEC / "loader")


class Tools(ABC):
    """The plugin's tools, however it is reached."""

    @abstractmethod
    def call(self, tool: str, arguments: dict[str, Any] | None = None) -> Any:
        """The result of tools/call."""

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


class Hostile(Session, Tools):
    def __init__(self, profile: str = "disconnected", *, command: Command = (),
                 **options: Any) -> None:
        super().__init__(command or launcher(profile, "hostile"), modern=True, **options)

    def __enter__(self) -> "Hostile":
        return self


def unjailed() -> Hostile:
    """The plugin as a profile's user, with no launcher and so with no layer."""
    script = f"import ctypes; ctypes.CDLL('{LIBRARY}').mcp_main()"
    return Hostile(command=["/usr/bin/python3", "-I", "-c", script], user="mcp-disconnected")
