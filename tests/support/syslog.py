"""Stands in for the system's logger."""

import socket
from contextlib import ExitStack
from pathlib import Path

from .listener import Listener
from .process import wait_until

SOCKET = Path("/dev/log")


class Syslog(ExitStack):
    """The `syslog` fixture. `messages` holds each datagram as text, in order."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []
        bound = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        bound.bind(str(SOCKET))
        self.callback(SOCKET.unlink)
        SOCKET.chmod(0o666)
        self.callback(Listener(bound, self._receive).close)

    def _receive(self, bound: socket.socket) -> None:
        self.messages.append(bound.recv(65536).decode(errors="backslashreplace"))

    def wait_for(self, *words: str) -> str:
        """Waits for a message that holds all these words, and returns it."""

        def matches() -> list[str]:
            return [text for text in self.messages if all(word in text for word in words)]

        return wait_until(matches, f"a log message with {words}")[0]
