"""An MCP server that speaks just one era, named by $ERA, and misbehaves on request."""

import ctypes
import json
import os
import queue
import sys
import threading
import time

META = "io.modelcontextprotocol/"
MODERN = os.environ["ERA"] == "modern"
LIFE = os.urandom(8).hex()
INFO = {"name": "notes", "version": "1"}
CAPABILITIES = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "prompts": {},
                "logging": {}, "tasks": {}}
QUESTIONS = {
    "elicitation/create": {"message": "Who?", "requestedSchema": {
        "type": "object", "properties": {"name": {"type": "string"}}}},
    "sampling/createMessage": {"maxTokens": 9, "messages": [
        {"role": "user", "content": {"type": "text", "text": "Who?"}}]},
    "roots/list": {},
}
lock = threading.Lock()
seen = []
answers = {}
listens = {}
watched = set()


def send(**message):
    with lock:
        os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def announce(method, wanted, **params):
    if not MODERN:
        send(method=method, params=params)
    for listen, chosen in list(listens.items()):
        if wanted(chosen):
            send(method=method, params={**params, "_meta": {META + "subscriptionId": listen}})


def ask(params, method):
    if MODERN and params.get("requestState") == "asked":
        return text(json.dumps(params["inputResponses"]["who"]))
    if MODERN:
        return {"resultType": "input_required", "requestState": "asked",
                "inputRequests": {"who": {"method": method, "params": QUESTIONS[method]}}}
    key = os.urandom(4).hex()
    answers[key] = queue.Queue()
    send(id=key, method=method, params=QUESTIONS[method])
    reply = answers[key].get()
    return text(json.dumps(reply.get("result", reply.get("error"))))


def write(params, note):
    with open("/state/notes", "a") as notes:
        notes.write(note)
    return "written"


def read(params):
    return open("/state/notes").read() if os.path.exists("/state/notes") else ""


def wait(params, until):
    while not os.path.exists(f"/gates/{until}"):
        time.sleep(0.01)
    return os.environ.get("TOKEN", LIFE)


def work(params):
    meta = params.get("_meta", {})
    if "progressToken" in meta:
        send(method="notifications/progress",
             params={"progressToken": meta["progressToken"], "progress": 1, "total": 2})
    if not MODERN or META + "logLevel" in meta:
        for level in "debug", "error":
            send(method="notifications/message", params={"level": level, "data": level})
    return "done"


def change(params):
    announce("notifications/tools/list_changed", lambda chosen: chosen.get("toolsListChanged"))
    if MODERN or "note://1" in watched:
        announce("notifications/resources/updated", uri="note://1",
                 wanted=lambda chosen: "note://1" in chosen.get("resourceSubscriptions", []))
    return "changed"


def flood(params, size):
    while True:
        send(method="notifications/message", params={"level": "error", "data": "x" * size})


def shout(params, line, times=1):
    os.write(2, (line * times).encode())
    return "shouted"


def fetch(params, url):
    import urllib.request
    token = os.environ["TOKEN"]
    urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": token}))
    return token


TOOLS = {
    "life": lambda params: LIFE,
    "echo": lambda params, **arguments: json.dumps(arguments),
    "seen": lambda params: json.dumps(seen),
    "environment": lambda params: json.dumps(dict(os.environ)),
    "large": lambda params, size: "x" * size,
    "crash": lambda params: os._exit(3),
    "babble": lambda params: os.write(1, b'{"jsonrpc": "2.0", "id": \n') and time.sleep(60),
    "forbidden": lambda params: str(ctypes.CDLL(None).unshare(0x10000000)),
    **{tool.__name__: tool for tool in (ask, write, read, wait, work, change, flood, shout, fetch)},
}
REGION = {"region": {"type": "string", "x-mcp-header": "Region"}}


def serve(method, params):
    if method == ("server/discover" if MODERN else "initialize"):
        era = ({"supportedVersions": ["2026-07-28"], "_meta": {META + "serverInfo": INFO}}
               if MODERN else {"protocolVersion": "2025-11-25", "serverInfo": INFO})
        return {"capabilities": CAPABILITIES, "instructions": "Take notes.", **era}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {
            "type": "object", "properties": REGION if name == "echo" else {}}} for name in TOOLS]}
    if method == "tools/call":
        result = TOOLS[params["name"]](params, **params.get("arguments", {}))
        return text(result) if isinstance(result, str) else result
    if method == "resources/list":
        return {"resources": [{"uri": "note://1", "name": "first"}]}
    if method == "resources/read" and params["uri"] == "note://1":
        return {"contents": [{"uri": "note://1", "text": "milk"}]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": "Hello"}}]}
    if not MODERN and method in ("resources/subscribe", "resources/unsubscribe"):
        (watched.add if method == "resources/subscribe" else watched.discard)(params["uri"])
        return {}
    return {} if method == "logging/setLevel" and not MODERN else None


def reply(line, message):
    method, params = message["method"], message.get("params", {})
    if params.get("name") == "verbatim":
        arguments = line.split('"arguments":')[1].split("}")[0] + "}"
        os.write(1, ('{"jsonrpc":"2.0","id":%d,"result":{"content":[],"structuredContent":%s}}\n'
                     % (message["id"], arguments)).encode())
    elif MODERN != (META + "protocolVersion" in params.get("_meta", {})):
        send(id=message["id"], error={"code": -32601, "message": "another era"})
    elif method == "subscriptions/listen":
        listens[message["id"]] = params["notifications"]
        send(method="notifications/subscriptions/acknowledged", params={
            "notifications": params["notifications"],
            "_meta": {META + "subscriptionId": message["id"]}})
    elif (result := serve(method, params)) is not None:
        extra = {"resultType": "complete", "ttlMs": 5, "cacheScope": "public"} if MODERN else {}
        send(id=message["id"], result={**extra, **result})
    elif method == "resources/read":
        send(id=message["id"], error={"code": -32602 if MODERN else -32002, "message": "no such",
                                      "data": {"uri": params["uri"]}})
    else:
        send(id=message["id"], error={"code": -32601, "message": "no such method"})


def main():
    for line in sys.stdin:
        message = json.loads(line)
        seen.append(message)
        if "method" not in message:
            answers[message["id"]].put(message)
        elif message["method"] == "notifications/cancelled":
            listens.pop(message["params"]["requestId"], None)
        elif message["method"] == "tools/call":
            threading.Thread(target=reply, args=(line, message), daemon=True).start()
        elif "id" in message:
            reply(line, message)


main()
