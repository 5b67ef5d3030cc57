"""Speaks MCP to a stdio server: by hand, or through an official client."""

import itertools
import json
import os
import select
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from . import paths
from .process import CALLER, TIMEOUT, Command, run, spawn, stop

LEGACY = "2025-11-25"
MODERN = "2026-07-28"
CLIENT = {"name": "switchboard-tests", "version": "1"}

Message = dict[str, Any]


class Session:
    """A raw session with a server that runs as app-user, unless `user` says otherwise.

        with Session(launcher("disconnected", "hash")) as session:
            session.initialize()
            result = session.call("sha256", {"text": "abc"})

    With modern=True each request carries the protocol version, and no handshake is needed. Other
    options are those of `spawn`.
    """

    def __init__(self, command: Command, *, user: str = CALLER, modern: bool = False,
                 **options: Any) -> None:
        self.modern = modern
        self.notifications: list[Message] = []  # what `request` passed over
        self._errors = tempfile.TemporaryFile("a+b")
        self._ids = itertools.count(1)
        self._buffer = bytearray()
        self.process: subprocess.Popen[bytes] = spawn(
            command, user=user, text=False, stderr=self._errors, **options)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        stop(self.process)

    @property
    def stderr(self) -> str:
        """All that the server has written to standard error so far."""
        return os.pread(self._errors.fileno(), 1 << 24, 0).decode(errors="backslashreplace")

    def send(self, message: Message | bytes) -> None:
        """Sends a message as one line, or bytes as they are."""
        assert self.process.stdin
        if not isinstance(message, bytes):
            message = json.dumps(message, ensure_ascii=False).encode() + b"\n"
        self.process.stdin.write(message)
        self.process.stdin.flush()

    def receive(self, timeout: float = TIMEOUT) -> Any:
        """The next line from the server, parsed."""
        assert self.process.stdout
        output = self.process.stdout.fileno()
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            assert select.select([output], [], [], timeout)[0], f"no reply; stderr: {self.stderr}"
            chunk = os.read(output, 1 << 20)
            assert chunk, f"the server's output ended; stderr: {self.stderr}"
            self._buffer += chunk
        line = self._buffer[:end]
        del self._buffer[:end + 1]
        return json.loads(line)

    def request(self, method: str, params: Message | None = None) -> Message:
        """Sends a request and returns the whole response, with its "result" or "error"."""
        params = dict(params or {})
        if self.modern:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientInfo": CLIENT,
                "io.modelcontextprotocol/clientCapabilities": {},
                **params.get("_meta", {}),
            }
        number = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        while True:
            message: Message = self.receive()
            if message.get("id") == number and "method" not in message:
                return message
            self.notifications.append(message)

    def result(self, method: str, params: Message | None = None) -> Any:
        """The result of a request that must succeed."""
        response = self.request(method, params)
        assert "result" in response, response
        return response["result"]

    def initialize(self, version: str = LEGACY) -> Any:
        """The handshake of the older era. Returns the server's answer."""
        answer = self.result(
            "initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": CLIENT})
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return answer

    def call(self, tool: str, arguments: Message | None = None) -> Any:
        """The result of tools/call."""
        return self.result("tools/call", {"name": tool, "arguments": arguments or {}})

    def close(self) -> int:
        """Ends the server's input, waits for it, and returns its exit code."""
        assert self.process.stdin
        self.process.stdin.close()
        return self.process.wait(TIMEOUT)


def official_client(era: str, command: Command, steps: Sequence[Sequence[Any]], *,
                    user: str = CALLER, **options: Any) -> Any:
    """Runs steps through the official TypeScript client, and returns the list of their results.

    `era` is "legacy" (the sdk package), or "modern" or "auto" (the client package). A step is a
    method of the client and its parameters; one that throws gives {"error": {"code", "message"}}.

        listed, called = official_client("modern", launcher("disconnected", "hash"), [
            ["listTools"], ["callTool", {"name": "sha256", "arguments": {"text": "abc"}}]])
    """
    assert era in ("legacy", "modern", "auto")
    done = run(["node", paths.NODE / "client.js", era, *command], user=user,
               input=json.dumps(steps), check=True, **options)
    return json.loads(done.stdout)


def python_with_mcp() -> Path:
    """A Python that has the `mcp` package and that all users may run. Skips the test without it."""
    if not paths.PYTHON.is_dir():
        pytest.skip("Python's mcp package comes from conda-forge, and micromamba is not installed")
    return paths.PYTHON / "bin/python3"
