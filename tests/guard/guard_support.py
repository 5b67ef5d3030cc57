"""Lets a test play both the caller and the plugin, with the installed guard between them."""

import json
import os
import select
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support import Host, Session, launcher, paths, switchboard
from support.process import TIMEOUT

PINS = paths.POLICY / "tools"
PREFIX = "io.modelcontextprotocol/"
CAPABILITIES = PREFIX + "clientCapabilities"
MODERN_META = {PREFIX + "protocolVersion": "2026-07-28", CAPABILITIES: {}}
SERVER = (Path(__file__).parent / "listing_server.py").read_text()

Json = dict[str, Any]


def tool(name: str, **more: Any) -> Json:
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}, **more}


def request(number: int | str, method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def notification(method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


def call(number: int | str, tool_name: str, /, **arguments: Any) -> Json:
    return request(number, "tools/call", name=tool_name, arguments=arguments)


def reply(number: int | str, **result: Any) -> Json:
    return {"jsonrpc": "2.0", "id": number, "result": result}


def names(listed: Json) -> list[str]:
    return [each["name"] for each in listed["tools"]]


def rule_of(response: Json) -> str:
    """The rule that a refusal names, in its data and in its words."""
    rule = response["error"]["data"]["rule"]
    assert rule in response["error"]["message"]
    return rule


def recorded(plugin: str, event: str) -> list[Json]:
    """The record's lines of one kind for a plugin."""
    files = sorted((paths.VARIABLE / "record").iterdir())
    lines = [json.loads(line) for file in files if file.is_file()
             for line in file.read_bytes().splitlines() if f'"{plugin}"'.encode() in line]
    return [line for line in lines if (line["plugin"], line["event"]) == (plugin, event)]


class Wire:
    """A launch whose plugin copies its input to one FIFO, and another to its output."""

    def __init__(self, host: Host, rules: str, pins: list[Json] | None = None,
                 instructions: str | None = None, flags: Sequence[str] = ()) -> None:
        folder = host.folder(owner="mcp-disconnected")
        self._unread = bytearray()
        for name in ("heard", "said"):
            os.mkfifo(folder / name)
            (folder / name).chmod(0o666)
        self._heard, self._said = (os.open(folder / name, os.O_RDWR) for name in ("heard", "said"))
        host.callback(os.close, self._heard)
        host.callback(os.close, self._said)
        self.plugin = host.shell_plugin("cat /wire/said & exec cat >/wire/heard",
                                        f"[write]\nwire = {folder}:/wire\n"
                                        f"wire.shared = yes\n{rules}")
        if pins is not None:
            era: Json = {"tools": pins}
            if instructions:
                era["instructions"] = instructions
            host.write(PINS / f"{self.plugin}.json", json.dumps({"format": 1, "legacy": era}))
        self._host = host
        self._launch(flags)

    def _launch(self, flags: Sequence[str]) -> None:
        self.caller = self._host.enter_context(
            Session(launcher("disconnected", self.plugin, *flags)))

    def relaunch(self, *flags: str) -> None:
        """Ends this jail, and starts another of the same plugin."""
        assert self.caller.close() == 0
        self._launch(flags)

    def say(self, message: Json | bytes) -> None:
        """Sends as the plugin: a message as one line, or bytes as they are."""
        rest = memoryview(message if isinstance(message, bytes)
                          else json.dumps(message).encode() + b"\n")
        while rest:
            rest = rest[os.write(self._said, rest):]

    def hear_line(self) -> bytes:
        """The next line that reaches the plugin."""
        while (end := self._unread.find(b"\n")) < 0:
            assert select.select([self._heard], [], [], TIMEOUT / 4)[0], self.caller.stderr
            self._unread += os.read(self._heard, 1 << 20)
        line = bytes(self._unread[:end])
        del self._unread[:end + 1]
        return line

    def hear(self) -> Json:
        return json.loads(self.hear_line())

    def forward(self, message: Json) -> Json:
        """Sends as the caller, and returns what reaches the plugin."""
        self.caller.send(message)
        return self.hear()

    def exchange(self, message: Json, **result: Any) -> Json:
        """Returns what the caller gets when the plugin answers the request so."""
        heard = self.forward(message)
        assert heard["method"] == message["method"]
        self.say(reply(heard["id"], **result))
        response = self.caller.receive()
        assert response["id"] == message["id"]
        return response

    def refused(self, message: Json) -> Json:
        """Sends as the caller, checks that nothing reaches the plugin, and returns the error."""
        self.caller.send(message)
        response = self.caller.receive()
        assert "error" in response
        self.expect_silence()
        return response

    def expect_silence(self) -> None:
        """Neither side has been sent anything: a ping is the next thing that each of them gets."""
        assert self.exchange(request("silence", "ping")) == reply("silence")


class Listing:
    """A plugin of both eras that offers whatever the test puts in a file."""

    def __init__(self, host: Host, rules: str, tools: list[Json], **more: Any) -> None:
        self._file = host.folder() / "offer.json"
        self.offer(tools, **more)
        self.plugin = host.python_plugin(SERVER, f"[read]\no = {self._file.parent}:/offer\n{rules}")
        self.command = launcher("disconnected", self.plugin)
        self.pins = host.preserve(PINS / f"{self.plugin}.json")

    def offer(self, tools: list[Json], **more: Any) -> None:
        self._file.write_text(json.dumps({"tools": tools, **more}))

    def tools(self, *words: str) -> str:
        return switchboard("tools", *words, self.plugin, check=True).stdout

    def verdicts(self) -> dict[str, str | None]:
        return {row["name"]: row["rule"] for row in json.loads(self.tools("list", "--json"))}
