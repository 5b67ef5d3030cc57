"""Serves a socket from a thread of the test process."""

import os
import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress


class Listener:
    """Calls `ready` whenever the socket can be read, until it is closed."""

    def __init__(self, bound: socket.socket, ready: Callable[[socket.socket], None]) -> None:
        self.socket = bound
        self._ready = ready
        self._stop, self._stopper = os.pipe()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        waiting = select.poll()
        waiting.register(self.socket, select.POLLIN)
        waiting.register(self._stop, select.POLLIN)
        while self._stop not in dict(waiting.poll()):
            with suppress(OSError):
                self._ready(self.socket)

    def close(self) -> None:
        os.write(self._stopper, b"x")
        self._thread.join()
        os.close(self._stop)
        os.close(self._stopper)
        self.socket.close()


def accepting(bound: socket.socket, serve: Callable[[socket.socket], None]) -> Listener:
    """Gives each connection to `serve` in a thread of its own, and closes it afterwards."""

    def converse(connection: socket.socket) -> None:
        with connection, suppress(OSError):
            serve(connection)

    def accept(listening: socket.socket) -> None:
        threading.Thread(target=converse, args=(listening.accept()[0],), daemon=True).start()

    return Listener(bound, accept)
