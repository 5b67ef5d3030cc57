"""An MCP server that writes whatever its caller scripts: scripted_server.py REVISION [PAGES].

The tool `write` puts its argument `script` on stdout, one byte for each character, after replacing
<ID> with the request's ID, <REQUEST> with its line and <N*TEXT> with N copies of TEXT. The tool
`paginate` sets `pages`, which maps each cursor of prompts/list (or "first") to its page.

It also has three habits of real servers: it prints a banner, it answers notifications with an
error, and its list of tools ignores cursors.
"""

import json
import re
import sys
from typing import Any

REVISION = sys.argv[1]
IS_MODERN = REVISION == "2026-07-28"
ABOUT = {"capabilities": {"tools": {}, "prompts": {}},
         "serverInfo": {"name": "scripted", "version": "1"}}
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("write", "paginate")]
MODERN_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
pages = json.loads(sys.argv[2]) if len(sys.argv) > 2 else {}


def write(text: str) -> None:
    sys.stdout.buffer.write(text.encode("latin-1"))
    sys.stdout.buffer.flush()


def result_of(method: str, params: dict[str, Any]) -> Any:
    global pages
    if method == "server/discover" and IS_MODERN:
        return {"supportedVersions": [REVISION], **ABOUT}
    if method == "initialize" and not IS_MODERN:
        return {"protocolVersion": REVISION, **ABOUT}
    if method == "tools/list":
        return {"tools": TOOLS, "nextCursor": "always"}
    if method == "prompts/list":
        return pages[params.get("cursor", "first")]
    if method == "tools/call":
        pages = params["arguments"]["pages"]
        return {"content": []}
    return None


def serve(line: str) -> None:
    request = json.loads(line)
    params = request.get("params", {})
    if params.get("name") == "write":
        script = re.sub(r"(?s)<(\d+)\*(.*?)>", lambda found: int(found[1]) * found[2],
                        params["arguments"]["script"])
        write(script.replace("<ID>", json.dumps(request["id"])).replace("<REQUEST>", line.strip()))
    elif "method" in request:
        result = result_of(request["method"], params)
        outcome = ({"error": {"code": -32601, "message": "no such method"}} if result is None
                   else {"result": {**result, **(MODERN_FIELDS if IS_MODERN else {})}})
        write(json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **outcome}) + "\n")


write("Scripted server is running\n")
while text := sys.stdin.readline():
    serve(text)
