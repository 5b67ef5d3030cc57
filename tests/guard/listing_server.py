"""Serves the tools of /offer/offer.json, two on a page, in the eras that the file names."""

import json
import sys
from typing import Any


def answer(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    with open("/offer/offer.json", encoding="utf-8") as file:
        offer = json.load(file)
    is_modern = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})
    identity = {"name": "listing", "version": "1"}
    about = {"capabilities": {"tools": {}}, "instructions": offer.get("instructions", "Be kind.")}
    start = int(params.get("cursor", 0))
    page = {"tools": offer["tools"][start:start + 2]}
    if start + 2 < len(offer["tools"]):
        page["nextCursor"] = str(start + 2)
    results: dict[str, dict[str, Any]] = {
        "initialize": {"protocolVersion": "2025-11-25", "serverInfo": identity, **about},
        "server/discover": {"supportedVersions": ["2026-07-28"], **about,
                            "_meta": {"io.modelcontextprotocol/serverInfo": identity}},
        "tools/list": page,
        "tools/call": {"content": [{"type": "text", "text": f"ran {params.get('name')}"}]},
    }
    era = "modern" if is_modern else "legacy"
    if method not in results or era not in offer.get("eras", [era]):
        return None
    modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {**results[method], **(modern if is_modern else {})}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params", {}))
        body = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}))
