"""An MCP server whose one tool adds to a file in its state, waits, and returns the file."""

import json
import sys
import time
from pathlib import Path
from typing import Any

DIARY = Path("/state/diary")


def write(entry: str = "", seconds: float = 0) -> str:
    with DIARY.open("a") as diary:
        diary.write(entry)
    time.sleep(seconds)
    return DIARY.read_text()


def answer(method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "diary", "version": "1"}}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": "write", "inputSchema": {"type": "object"}}]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": write(**params["arguments"])}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
