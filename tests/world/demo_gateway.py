"""The demo's part on the gateway: two users of one chat server, each with notes of their own."""

import sys

from support import Host
from support.gateway import Gateway, add_client

# Like most servers, it knows nothing of users and keeps one file.
NOTES = """
    import json, pathlib, sys

    notes = pathlib.Path("/state/notes")
    notes.touch()
    for request in map(json.loads, sys.stdin):
        notes.write_text(notes.read_text() + request["params"].get("arguments", {}).get("add", ""))
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
                  "content": [{"type": "text", "text": notes.read_text()}]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}))
"""


def show_two_users(host: Host) -> None:
    host.python_plugin(NOTES, "state = yes", name="notes", profiles="disconnected")
    flags = ["--plugin=notes", "--user-header=X-User-Id"]
    print(f"\nroot$ switchboard client add chat {' '.join(flags)}\nroot$ switchboard-gateway")
    key = add_client(host, "chat", *flags)
    gateway = Gateway(host)
    print(f"Two users of that chat server add a note at {gateway.url}/mcp/notes, then read all.")
    notes = {"alice": "The safe's code is 4711.", "bob": "Buy milk."}
    users = {name: gateway.user("notes", key, {"X-User-Id": name}) for name in notes}
    for name, note in notes.items():
        users[name].call("notes", add=note)
    for name, note in notes.items():
        seen = users[name].call("notes")
        print(f"    {name:6}sees: {seen}")
        if seen != note:
            sys.exit("The users' notes were not kept apart.")
