"""Sessions with workshop.c, which is built with the sanitizers."""

import contextlib
from collections.abc import Iterator
from typing import Any

from support import BUILD, Session

WORKSHOP = BUILD / "tests/workshop"
META = "io.modelcontextprotocol/"
ABLE: dict[str, Any] = {"elicitation": {}, "sampling": {}, "roots": {}}


@contextlib.contextmanager
def opened(modern: bool = False, capabilities: Any = ABLE, **env: str) -> Iterator[Session]:
    """A session that must end cleanly, so that a leak fails its test."""
    with Session([WORKSHOP], user="root", modern=modern, env=env) as session:
        if not modern:
            session.result("initialize", {"protocolVersion": "2025-11-25",
                                          "capabilities": capabilities})
        yield session
        assert session.close() == 0, session.stderr


def begin(session: Session, number: Any, tool: str, **arguments: Any) -> None:
    """Sends a legacy call that asks for progress, and does not wait."""
    session.send({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {
        "name": tool, "arguments": arguments, "_meta": {"progressToken": number}}})


def cancel(session: Session, number: Any) -> None:
    session.send({"jsonrpc": "2.0", "method": "notifications/cancelled",
                  "params": {"requestId": number}})


def text_of(result: Any) -> str:
    return str(result["content"][0]["text"])
